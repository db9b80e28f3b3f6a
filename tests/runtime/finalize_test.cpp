#include <algorithm>
#include <catch2/catch.hpp>
#include <random>
#include <vector>

#include "runtime/finalize/folder_coverage.hpp"
#include "runtime/finalize/partitions.hpp"
#include "runtime/finalize/rule.hpp"

namespace tidegate {
namespace {

constexpr Duration hour = std::chrono::hours{1};

EventTime minute(std::int64_t count) {
  return EventTime{0} + std::chrono::minutes{count};
}

TableCommit commit_of(std::int64_t least, const TableCommit::Slice& slice = "", std::int64_t at = 0) {
  TableCommit commit(Partitioning{hour});
  commit.at = minute(at);
  commit.add(slice, {minute(least), minute(least), 1});
  return commit;
}

FinalizeRules last(std::size_t commits) {
  return {.strategy = Strategy::statistics, .commits = commits, .max_ahead = 24 * hour};
}

}  // namespace

TEST_CASE("partitions before 1970 start before their times") {
  const Partitioning hours{hour};
  const Partitioning days{24 * hour};
  CHECK(hours.name(hours.start(minute(-1))) == "date=1969-12-31/hour=23");
  CHECK(days.name(days.start(minute(1500))) == "date=1970-01-02");
}

TEST_CASE("data is late only in a partition that a raised watermark has made final") {
  FinalizationRule rule({});
  rule.declare_watermark(std::nullopt, minute(90));
  CHECK(rule.add(commit_of(10)).late.empty());
  rule.raise(rule.allowed());
  CHECK(rule.add(commit_of(60)).late.empty());
  CHECK(rule.add(commit_of(59)).late.size() == 1);
}

TEST_CASE("unwritten rows and the margin hold a promise back") {
  FinalizationRule rule({.margin = std::chrono::minutes{5}});
  rule.declare_watermark(std::nullopt, minute(90));
  CHECK(rule.allowed() == minute(85));
  CHECK(rule.allowed(minute(30)) == minute(25));
}

TEST_CASE("a listed slice counts before it is seen, and one that is not listed never does") {
  FinalizeRules rules = last(1);
  rules.slices = {"eu", "us"};
  FinalizationRule rule(rules);
  rule.add(commit_of(5, "retired"));
  rule.add(commit_of(100, "us"));
  CHECK(rule.allowed() == EventTime::min());
  CHECK(std::ranges::min(rule.slices(), {}, &SliceWatermark::watermark).slice == "eu");
  rule.add(commit_of(200, "eu"));
  CHECK(rule.allowed() == minute(100));
}

TEST_CASE("rows of no known slice hold every slice back and move none") {
  FinalizeRules rules = last(1);
  rules.slices = {"eu"};
  FinalizationRule rule(rules);
  rule.add(commit_of(100, "eu"));
  rule.add(commit_of(200, std::nullopt));
  CHECK(rule.allowed() == minute(100));
  rule.add(commit_of(50, std::nullopt));
  CHECK(rule.allowed() == minute(50));
}

TEST_CASE("unless the slices are listed, rows of no known slice hold all until a heartbeat for all") {
  FinalizationRule rule(last(1));
  CHECK(rule.add(commit_of(50, std::nullopt)).mixes_slices);
  rule.add(commit_of(100, "eu"));
  CHECK(rule.allowed() == EventTime::min());
  rule.declare_watermark(std::nullopt, minute(70));
  CHECK(rule.allowed() == minute(70));
}

TEST_CASE("a partition is whole once the gaps that touch it are filled") {
  FolderCoverage coverage(Partitioning{hour});
  coverage.add_gap({EventTime::min(), minute(20)});
  coverage.add_gap({minute(150), minute(180)});
  coverage.begin_no_later_than(minute(0));
  CHECK(coverage.missing_spans() ==
        std::vector<TimeSpan>{{EventTime::min(), minute(60)}, {minute(120), minute(180)}});
  CHECK(FolderCoverage::parse(coverage.text(), "").text() == coverage.text());
  coverage.fill({minute(160), minute(200)});
  CHECK_FALSE(coverage.is_whole(minute(120)));
  coverage.fill({minute(150), minute(160)});
  CHECK(coverage.is_whole(minute(120)));
}

TEST_CASE("a commit without bounds holds the statistics, and one from the future does not count") {
  FinalizationRule rule(last(1));
  rule.add(commit_of(100));
  CHECK(rule.add(commit_of(100'000)).is_ahead);
  CHECK(rule.allowed() == minute(100));
  TableCommit unknown(Partitioning{hour});
  unknown.at = minute(1);
  unknown.add("", {});
  CHECK(rule.add(unknown).lacks_bounds);
  CHECK(rule.allowed() == EventTime::min());
}

TEST_CASE("the last commits are those committed last, in whatever order they are heard of") {
  FinalizationRule rule(last(1));
  rule.add(commit_of(100, "", 20));
  rule.add(commit_of(300, "", 10));
  CHECK(rule.allowed() == minute(100));
}

TEST_CASE("through restarts the watermark is the greatest that the last commits ever allowed") {
  constexpr std::ptrdiff_t window = 3;
  std::mt19937 random(GENERATE(range(1U, 20U)));
  FinalizationRule rule(last(window));
  std::vector<std::int64_t> leasts;
  leasts.reserve(100);
  EventTime expected;
  for (std::int64_t step = 0; step < 100; ++step) {
    leasts.push_back(10 * step - static_cast<std::int64_t>(random() % 200));
    const bool is_late = Partitioning{hour}.end(minute(leasts.back())) <= expected;
    CHECK(rule.add(commit_of(leasts.back())).late.size() == (is_late ? 1 : 0));
    rule.raise(rule.allowed());
    if (step + 1 >= window)
      expected = std::max(expected, minute(*std::min_element(leasts.end() - window, leasts.end())));
    REQUIRE(rule.watermark() == expected);

    Bytes saved;
    Packer out(saved);
    rule.pack(out);
    Unpacker in(saved.view());
    rule = FinalizationRule(last(window));
    rule.unpack(in);
  }
}

}  // namespace tidegate
