#include "runtime/monitor/request_rules.hpp"

#include <catch2/catch.hpp>
#include <limits>

#include "base/failure.hpp"
#include "base/keys.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;
using Kind = AdminRequest::Kind;

Plan sample_plan() {
  Plan plan;
  SourcePlan& source = plan.sources.emplace_back();
  source.name = "risks";
  source.slice = "region";
  FeaturePlan& feature = plan.features.emplace_back();
  feature.name = "risk";
  feature.key = {"user"};
  plan.triggers.emplace_back().name = "review";
  return plan;
}

std::string key_for(const AdminRequest& request, const Plan& plan = sample_plan()) {
  return lookup_key(request, plan.features.front(), plan.sources.front());
}

TEST_CASE("an unknown name is refused with the names that there are") {
  CHECK(index_of_name("b", {"a", "b"}, "source") == 1);
  CHECK_THROWS_WITH(index_of_name("c", {"a", "b"}, "source"), "there is no source `c`; there are a, b");
  CHECK_THROWS_WITH(index_of_name("c", {"a"}, "source"), "there is no source `c`; there is a");
  CHECK_THROWS_WITH(index_of_name("c", {}, "source"), "there is no source `c`; there are none");
}

TEST_CASE("a filter must name a trigger or a kind of actor that exists") {
  const Plan plan = sample_plan();
  CHECK_NOTHROW(check_request({Kind::pending}, plan));
  CHECK_NOTHROW(check_request({Kind::pending, "review"}, plan));
  CHECK_NOTHROW(check_request({Kind::actors, "sink"}, plan));
  CHECK_THROWS_AS(check_request({Kind::pending, "sink"}, plan), UnknownNameError);
  CHECK_THROWS_AS(check_request({Kind::actors, "review"}, plan), UnknownNameError);
}

TEST_CASE("a page must end within the row limit, even if its end overflows") {
  const Plan plan = sample_plan();
  CHECK_NOTHROW(check_request({.offset = AdminRequest::max_rows - 1, .limit = 1}, plan));
  CHECK_THROWS_AS(check_request({.offset = AdminRequest::max_rows - 1, .limit = 2}, plan), UsageError);
  CHECK_THROWS_AS(check_request({.offset = std::numeric_limits<std::uint64_t>::max(), .limit = 2}, plan),
                  UsageError);
}

TEST_CASE("a key may be given in parts, with slashes or with commas") {
  const std::string key = std::string("eu") + key_separator + "ann";
  CHECK(key_for({.key = {"eu", "ann"}}) == key);
  CHECK(key_for({.key = {"eu/ann"}}) == key);
  CHECK(key_for({.key = {"eu,ann"}}) == key);
  CHECK(key_for({.key = {"eu/ann/x,y"}}) == key + "/x,y");
  CHECK_THROWS_WITH(key_for({.key = {"ann"}}), "a key of `risk` is written region/user");
}

TEST_CASE("a key of one field is never split") {
  Plan plan = sample_plan();
  plan.sources.front().slice.clear();
  CHECK(key_for({.key = {"a/b,c"}}, plan) == "a/b,c");
}

TEST_CASE("a look-up refuses negative durations, and max_age on aggregates") {
  Plan plan = sample_plan();
  CHECK_NOTHROW(key_for({.key = {"eu/ann"}, .max_age = 1s}, plan));
  CHECK_THROWS_AS(key_for({.key = {"eu/ann"}, .wait = -1s}, plan), UsageError);
  CHECK_THROWS_AS(key_for({.key = {"eu/ann"}, .max_age = -1s}, plan), UsageError);
  plan.features.front().aggregates.emplace_back();
  CHECK_THROWS_AS(key_for({.key = {"eu/ann"}, .max_age = 1s}, plan), UsageError);
}

TEST_CASE("tap reads the decisions by default, and a feature by its own name") {
  const Plan plan = sample_plan();
  CHECK(tapped_output("", plan) == "decisions");
  CHECK(tapped_output("risk", plan) == "feature-risk");
  CHECK(tapped_output("late", plan) == "late");
}

}  // namespace
}  // namespace tidegate
