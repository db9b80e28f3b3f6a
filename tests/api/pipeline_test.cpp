#include <catch2/catch.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/scratch_directory.hpp"
#include "tidegate/tidegate.hpp"

TEST_CASE("a program pushes records, and gets decisions, rejects and clear refusals") {
  using Catch::Contains;
  const tidegate::testing::ScratchDirectory folder;
  folder.write("pipeline.toml", R"(
    sources.orders = { path = "absent", time = "t" }
    sources.risks = { path = ["a", "b"], time = "t", out_of_order = "0s" }
    features.risk = { source = "risks", key = "user" }
    triggers.patient = { source = "orders", timeout = "never", needs.risk = {} }
    triggers.hasty = { source = "orders", timeout = "1ms", needs.risk = {} }
    outputs.decisions = "decisions.jsonl"
  )");
  std::vector<std::string> got;
  tidegate::Pipeline gate(
      folder / "pipeline.toml", [&](std::string_view decision) { got.emplace_back(decision); },
      [&](std::string_view output, std::string_view /*record*/) { got.emplace_back(output); });

  gate.push("orders", "{\n\"t\": \"2026-01-02\", \"user\": 1}");
  while (gate.held() > 1) gate.poll();
  CHECK_THAT(got.at(0), Contains(R"("trigger":"hasty")") && Contains(R"("wait":"timeout")"));

  gate.push("risks", R"({"t": "2026-01-01", "user": 1})", 1);
  gate.push("risks", R"({"$watermark": "2026-01-03"})", 1);
  gate.push("risks", "not JSON");
  CHECK(got.at(1) == "rejects");
  CHECK(gate.held() == 1);
  CHECK_THROWS_WITH(gate.push("risk", "{}"), Contains("did you mean `risks`?"));
  CHECK_THROWS_WITH(gate.push("risks", "{}", 2), Contains("no partition 2"));

  gate.finish();
  CHECK_THAT(got.at(2), Contains(R"("status":"found","wait":"complete")"));
  CHECK_THROWS_WITH(gate.push("risks", "{}"), Contains("after `finish`"));
  CHECK_FALSE(std::filesystem::exists(folder / "decisions.jsonl"));
}

TEST_CASE("a decision whose callback throws is offered again, once and in its place") {
  const tidegate::testing::ScratchDirectory folder;
  folder.write("pipeline.toml", R"(
    sources.orders = { path = "absent", time = "t" }
    sources.risks = { path = "a", time = "t", out_of_order = "0s" }
    features.risk = { source = "risks", key = "user" }
    triggers.review = { source = "orders", id = "id", timeout = "never", needs.risk = {} }
  )");
  bool throws = false;
  std::string ids;
  const auto take = [&](std::string_view decision) {
    constexpr std::string_view label = R"("id":")";
    ids += decision.at(decision.find(label) + label.size());
    if (std::exchange(throws, false)) throw std::runtime_error("the queue is full");
  };
  tidegate::Pipeline gate(folder / "pipeline.toml", take);
  gate.push("orders", R"({"id": "a", "t": "2026-01-01", "user": 1})");
  gate.push("orders", R"({"id": "b", "t": "2026-01-02", "user": 1})");
  gate.push("orders", R"({"id": "c", "t": "2026-01-04", "user": 1})");

  throws = true;
  CHECK_THROWS_WITH(gate.push("risks", R"({"$watermark": "2026-01-03"})"), "the queue is full");
  gate.poll();
  // One watermark releases both, in either order.
  CHECK((ids == "aab" || ids == "bba"));
  ids.clear();

  throws = true;
  CHECK_THROWS_WITH(gate.finish(), "the queue is full");
  gate.finish();
  gate.poll();
  CHECK(ids == "cc");
}

TEST_CASE("a program saves a pipeline, and goes on from there with its own positions") {
  using Catch::Contains;
  const tidegate::testing::ScratchDirectory folder;
  const std::string pipeline = R"toml(
    sources.orders = { kafka = "orders", time = "t" }
    sources.risks = { kafka = "risks", time = "t", out_of_order = "0s" }
    kafka."bootstrap.servers" = "127.0.0.1:1"
    triggers.review = { source = "orders", id = "id", timeout = "never", needs.risks = {} }
    features.risks = { source = "risks", key = "user", aggregates.n = "count()")toml";
  folder.write("pipeline.toml", pipeline + "}");
  const tidegate::Pipeline::Options options{folder / "state", {{"risks", 3}}};
  std::vector<std::string> got;
  const auto take = [&](std::string_view decision) { got.emplace_back(decision); };
  const auto push_log = [](tidegate::Pipeline& gate) {
    gate.push("risks", R"({"t": "2026-01-01", "user": 1})", 2, 0);
    gate.push("risks", R"({"t": "2026-01-01", "user": 1})", 2, 40);
    gate.push("orders", R"({"id": "a", "t": "2026-01-02", "user": 1})", 0, 7);
  };
  {
    tidegate::Pipeline gate(folder / "pipeline.toml", options, take);
    CHECK(gate.position("risks", 2) == -1);
    push_log(gate);
    gate.save();
    gate.push("risks", R"({"t": "2026-01-01", "user": 1})", 2);
    CHECK(gate.position("risks", 2) == 41);
  }
  {
    tidegate::Pipeline gate(folder / "pipeline.toml", tidegate::Pipeline::Options{.state = options.state},
                            take);
    CHECK(gate.position("risks", 2) == 40);
    push_log(gate);
    for (const std::size_t partition : {0, 1, 2}) {
      CHECK(gate.held() == 1);
      gate.push("risks", R"({"$watermark": "2026-01-03"})", partition);
    }
    gate.save();
  }
  REQUIRE(got.size() == 1);
  CHECK_THAT(got[0], Contains(R"("position":7)") && Contains(R"("n":2)") && Contains(R"("wait":"complete")"));
  CHECK(tidegate::Pipeline(folder / "pipeline.toml", options, take).held() == 0);

  CHECK_THROWS_WITH(tidegate::Pipeline(folder / "pipeline.toml", take).save(), Contains("Options::state"));
  CHECK_THROWS_WITH(tidegate::Pipeline(folder / "pipeline.toml",
                                       tidegate::Pipeline::Options{.partitions = {{"risk", 2}}}, take),
                    Contains("did you mean"));
  folder.write("pipeline.toml", pipeline + R"toml(, aggregates.most = "max(score)" })toml");
  CHECK_THROWS_WITH(tidegate::Pipeline(folder / "pipeline.toml", options, take), Contains("risks"));
}
