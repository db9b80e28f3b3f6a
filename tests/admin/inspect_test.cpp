#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "base/failure.hpp"
#include "config/load.hpp"
#include "runtime/monitor/admin_merge.hpp"
#include "runtime/monitor/live_inspector.hpp"
#include "runtime/monitor/state_inspector.hpp"
#include "runtime/node/node.hpp"
#include "tests/support/scratch_directory.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;
using Kind = AdminRequest::Kind;
using Fault = AdminResponse::Fault;

constexpr const char* pipeline = R"toml(
sources.orders = { path = "orders.jsonl", time = "t", time_unit = "s" }
sources.risks = { path = ["risks-0.jsonl", "risks-1.jsonl"], time = "t", time_unit = "s", slice = "region" }
features.risk = { source = "risks", key = "user", values = ["score"], publish = { path = "published.jsonl" } }
features.total = { source = "risks", key = "user", window = "1m", aggregates = { sum = "sum(score)" } }
outputs.decisions = "decisions.jsonl"
alerts.risk = { max_lag = "1m", page = { source = "ingest" } }
[triggers.review]
source = "orders"
id = "id"
key = "user"
timeout = "30s"
expire_after = "1d"
needs.quick = { feature = "risk", shift = "-50s" }
needs.risk = {}
)toml";

EventTime second(std::int64_t number) {
  return EventTime{0} + std::chrono::seconds{number};
}

/// A node without threads on files, whose clock starts at second 100. Its `eu` is complete to second 90.
class InspectedNode {
 public:
  InspectedNode() {
    clock_.advance_to({second(100).nanos});
    add("orders", "");
    add("risks-0", R"({"t":70,"region":"eu","user":"a\"nn","score":1}
{"t":80,"region":"eu","user":"a\"nn","score":2}
{"t":99,"region":"us","user":"bob","score":3}
{"$watermark":99})");
    add("risks-1", R"({"$watermark":90,"region":"eu"}
{"$watermark":98,"region":"us"})");
    NodeOptions options{.follow = true, .state = state(), .inspector = &inspector_};
    options.gate.shards = 4;
    node = std::make_unique<Node>(parse_pipeline(pipeline, folder_ / "pipeline.toml"), options,
                                  Environment{.clock = clock_, .disk = disk_, .simulated = true});
    node->step();
  }

  std::string state() const { return folder_ / "state"; }
  void add(const std::string& file, const std::string& lines) {
    folder_.append(file + ".jsonl", lines + "\n");
    if (node) node->step();
  }
  void order(const std::string& id, const std::string& user = "ann") {
    add("orders", fmt::format(R"({{"id":"{}","t":95,"region":"eu","user":"{}"}})", id, user));
  }
  void pass(Duration span) {
    clock_.advance_to(clock_.now() + span);
    node->step();
  }
  /// Both ways go through bytes, as in a cluster.
  void submit(const AdminRequest& request) {
    found.reset();
    inspector_.submit(unpack_admin_request(pack(request)), [this](const AdminResponse& response) {
      found = unpack_admin_response(pack(response));
    });
    node->step();
  }
  AdminResponse ask(const AdminRequest& request) {
    submit(request);
    return found.value();
  }
  std::string answer() const { return found.value().value.value().answer_json; }

 private:
  testing::ScratchDirectory folder_;
  VirtualClock clock_;
  RealDisk disk_{false};
  LiveInspector inspector_;

 public:
  std::optional<AdminResponse> found;
  std::unique_ptr<Node> node;
};

TEST_CASE("a partition without triggers keeps history for an hour, and then no longer") {
  InspectedNode gate;
  gate.add("risks-0", R"({"t":101,"region":"eu","user":"bob","score":3})");
  gate.pass(59min);
  CHECK(gate.node->feeder().horizons().front() == EventTime::min());
  gate.pass(2min);
  const EventTime horizon = gate.node->feeder().horizons().front();
  CHECK(horizon.finite());
  CHECK(horizon < second(101) - 1h);
}

TEST_CASE("why names the need, slice and partition that hold a trigger, and later what released it") {
  InspectedNode gate;
  gate.order("o-1");
  gate.pass(4s);
  const HeldTrigger held = gate.ask({Kind::why, "o-1"}).held.at(0);
  CHECK(held.waited == 4s);
  CHECK(held.time_left == 26s);
  CHECK(held.needs.at(0).answer_json ==
        R"({"status":"missing","wait":"complete","as_of":null,"values":null})");
  const HeldNeed& need = held.needs.at(1);
  CHECK(std::tuple(need.need, need.slice, need.key, need.waits_for) ==
        std::tuple("risk", "eu", "ann", "watermark"));
  CHECK(need.partition == 1);
  CHECK(need.short_by == 5s);
  CHECK(std::tuple(need.owner, need.contact) == std::tuple("source", "ingest"));

  gate.add("risks-1", R"({"t":104,"region":"eu","user":"eve","score":4})");
  CHECK(gate.ask({Kind::why, "o-1"}).held.at(0).needs.at(1).owner == "publisher");
  gate.ask({Kind::pause, "risks"});
  gate.add("risks-1", R"({"$watermark":96})");
  CHECK(gate.ask({Kind::why, "o-1"}).held.at(0).needs.at(1).owner == "tidegate");

  gate.ask({Kind::resume});
  gate.pass(0s);
  const RecentDecision decided = gate.ask({Kind::why, "o-1"}).decided.at(0);
  CHECK(std::tuple(decided.need, decided.released_by) == std::tuple("risk", "complete"));
  CHECK(decided.waited == 4s);
  CHECK(gate.ask({Kind::why, "o-2"}).fault == Fault::not_found);
}

TEST_CASE("seen, complete and published are kept apart for each slice") {
  InspectedNode gate;
  const AdminResponse found = gate.ask({Kind::watermarks, "risk"});
  REQUIRE(found.slices.size() == 2);
  const auto progress = [](const SliceInfo& row) {
    return std::tuple(row.slice, row.seen, row.complete, row.published);
  };
  CHECK((progress(found.slices[0]) == std::tuple("eu", second(80), second(90), second(80))));
  CHECK((progress(found.slices[1]) == std::tuple("us", second(99), second(98), second(98))));
  CHECK(found.slices[0].complete_lag == 10s);
  CHECK(found.partitions.size() == 2);
  CHECK(found.health.ready);
  CHECK(gate.ask({Kind::watermarks, "riks"}).fault == Fault::not_found);
}

TEST_CASE("pending and actors come in pages, and waits are counted for each need") {
  InspectedNode gate;
  for (int number = 0; number < 10; ++number) {
    gate.order(fmt::format("o-{}", number), fmt::format("u-{}", number % 7));
    gate.pass(1s);
  }
  const AdminResponse page = gate.ask({.kind = Kind::pending, .offset = 4, .limit = 3});
  CHECK(page.total == 10);
  REQUIRE(page.held.size() == 3);
  CHECK(std::tuple(page.held[0].id, page.held[2].id) == std::tuple("o-4", "o-6"));
  CHECK(std::tuple(page.needs.at(0).open, page.needs.at(1).open) == std::tuple(0, 10));
  CHECK(page.triggers.at(0).oldest_held == 10s);

  const AdminResponse all = gate.ask({Kind::actors});
  CHECK(all.total == 3 + 2 * 4 + 1 + 4 + 7 + 1);
  REQUIRE(all.actors.size() == all.total);
  for (std::uint64_t offset = 0; offset < all.total; ++offset)
    CHECK(gate.ask({.kind = Kind::actors, .offset = offset, .limit = 1}).actors.at(0).name ==
          all.actors[offset].name);
  CHECK(gate.ask({Kind::actors, "trigger_key"}).total == 7);
  CHECK(gate.ask({Kind::inspect, "trigger_key/review/u-1"}).actors.at(0).details.at(0).value == "2");
  CHECK(gate.ask({Kind::top}).hot_keys.at(0).held == 2);

  gate.pass(21s);
  const NeedInfo risk = gate.ask({Kind::status}).needs.at(1);
  CHECK(risk.waits.at(static_cast<std::size_t>(Wait::timeout)) == 2);
  CHECK(std::tuple(risk.buckets.at(13), risk.buckets.at(14), risk.waited_seconds) == std::tuple(1, 1, 61));
  CHECK(gate.found->needs.at(0).buckets.at(0) == 10);
}

TEST_CASE("a look-up waits for its watermark, and is answered as a need would be") {
  InspectedNode gate;
  const std::vector<std::string> key{"eu/a\"nn"};
  const ValueInfo value = gate.ask({Kind::get, "risk", key, second(75)}).value.value();
  CHECK(value.answer_json ==
        R"({"status":"found","wait":"complete","as_of":"1970-01-01T00:01:10Z","values":{"score":1}})");
  REQUIRE(value.versions.size() == 2);
  CHECK(value.versions[0].values_json == R"({"score":2})");
  CHECK(gate.ask({Kind::get, "total", key}).value.value().versions.at(1).values_json == R"({"score":1})");
  CHECK_THAT(gate.answer(), Catch::Contains(R"({"sum":3})"));

  gate.ask({.kind = Kind::look_up, .name = "risk", .key = key, .max_age = 19s});
  CHECK(gate.answer() == R"({"status":"stale","wait":"none","as_of":"1970-01-01T00:01:20Z","values":null})");
  gate.submit({Kind::look_up, "risk", key, second(95), 2s});
  gate.pass(1s);
  CHECK(!gate.found);
  gate.pass(1s);
  CHECK_THAT(gate.answer(),
             Catch::Contains(R"("timeout")") && Catch::Contains(R"("watermark":"1970-01-01T00:01:30Z")"));
  gate.submit({Kind::look_up, "risk", key, second(95), 2s});
  gate.add("risks-1", R"({"$watermark":96})");
  CHECK_THAT(gate.answer(), Catch::Contains(R"("complete")"));
  CHECK(gate.ask({Kind::get, "risk", {"ann"}}).error == "a key of `risk` is written region/user");
}

TEST_CASE("tap gives the last lines, and then each new one once") {
  InspectedNode gate;
  gate.add("risks-1", R"({"$watermark":96})");
  for (const char* id : {"a", "b", "c"}) gate.order(id);
  TapPage tapped = gate.ask({.kind = Kind::tap, .limit = 2}).tapped;
  REQUIRE(tapped.lines.size() == 2);
  CHECK_THAT(tapped.lines[0], Catch::StartsWith(R"({"trigger":"review","id":"b")"));
  gate.order("d");
  tapped = gate.ask({.kind = Kind::tap, .name = "decisions", .cursors = tapped.cursors}).tapped;
  REQUIRE(tapped.lines.size() == 1);
  CHECK_THAT(tapped.lines[0], Catch::Contains(R"("id":"d")"));
  CHECK(gate.ask({.kind = Kind::tap, .cursors = tapped.cursors}).tapped.lines.empty());
}

TEST_CASE("a stopped node's state tells its held triggers, values, progress and alerts") {
  InspectedNode gate;
  gate.pass(45s);
  gate.order("o-1");
  gate.pass(1s);
  gate.node->stop();
  gate.node.reset();
  const auto state = inspect_state(gate.state());
  const HeldTrigger held = state->ask({Kind::why, "o-1"}, 1s).held.at(0);
  CHECK(held.waited == 1s);
  CHECK(held.needs.at(1).short_by == 5s);
  CHECK(state->ask({Kind::pending}, 1s).needs.at(1).open == 1);
  CHECK(state->ask({Kind::get, "risk", {"us", "bob"}}, 1s).value.value().versions.size() == 1);
  CHECK((state->ask({Kind::watermarks}, 1s).slices.at(0).seen == second(80)));
  CHECK(state->ask({Kind::alerts}, 1s).alerts.at(0).slice == "eu");
  CHECK(state->ask({Kind::pause}, 1s).fault == Fault::invalid);
}

TEST_CASE("the responses of several tasks add up, and one that is missing is noted") {
  const AdminResponse one{.health = {.ready = true, .held = 1},
                          .needs = {{.need = "risk", .open = 2, .buckets = {1, 2}}}};
  const AdminResponse all =
      merge({}, {one, AdminResponse::failed(Fault::unavailable, "task 1 is away"), one});
  CHECK(all.health.held == 2);
  CHECK(all.needs.at(0).buckets == std::vector<std::uint64_t>{2, 4});
  CHECK(!all.health.ready);
  CHECK(all.notes == std::vector<std::string>{"task 1 is away"});
  CHECK_THROWS_AS(unpack_admin_response(pack(one).substr(0, 9)), Failure);
}

}  // namespace
}  // namespace tidegate
