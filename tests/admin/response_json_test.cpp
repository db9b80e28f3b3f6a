#include "admin/console/response_json.hpp"

#include <catch2/catch.hpp>

namespace tidegate::console {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a response's JSON has the chosen members, in the order of their declaration") {
  const AdminResponse response{.notes = {"a\"b"}, .total = 2, .hot_keys = {{"", "", 0.5, 3}}};
  CHECK(response_json(response, {"hot_keys", "total"}) ==
        R"({"notes":["a\"b"],"now":null,"total":2,)"
        R"("hot_keys":[{"trigger":null,"key":"","per_second":0.5,"held":3}]})");
}

TEST_CASE("durations are whole milliseconds, and infinite times are null or ended") {
  const AdminResponse response{
      .slices = {
          {.seen = EventTime{0}, .complete = EventTime::max(), .seen_lag = 1999us, .max_lag = forever}}};
  CHECK_THAT(
      response_json(response, {"slices"}),
      Catch::Contains(R"("seen":"1970-01-01T00:00:00Z","complete":"ended","published":null,)"
                      R"("seen_lag_ms":1,"complete_lag_ms":null,"published_lag_ms":null,"max_lag_ms":null)"));
}

TEST_CASE("JSON that a response holds keeps its digits, and details become an object") {
  const AdminResponse response{.decided = {{.decision_json = R"({"x":1.50})"}},
                               .nodes = {{.tasks = {1, 2}, .details = {{"a", ""}}}}};
  CHECK_THAT(
      response_json(response, {"decided", "nodes"}),
      Catch::Contains(R"("decision":{"x":1.50})") && Catch::Contains(R"("tasks":[1,2],"details":{"a":""})"));
}

}  // namespace
}  // namespace tidegate::console
