#include <catch2/catch.hpp>
#include <random>

#include "base/failure.hpp"
#include "cluster/kafka/pieces.hpp"
#include "cluster/member/status.hpp"
#include "cluster/metadata/definition.hpp"
#include "cluster/metadata/node_registry.hpp"

using namespace tidegate;
using namespace tidegate::cluster;

namespace {

using Piece = std::pair<std::string, std::string>;

/// Offsets have gaps, as commit markers leave them.
std::vector<TaskLog::Entry> read_from(const std::vector<Piece>& partition, std::int64_t start) {
  PieceJoiner joiner;
  std::vector<TaskLog::Entry> entries;
  for (std::size_t index = 0; index < partition.size(); ++index) {
    const auto offset = static_cast<std::int64_t>(2 * index);
    if (offset >= start) joiner.add(offset, partition[index].first, partition[index].second);
    while (auto entry = joiner.take()) entries.push_back(std::move(*entry));
  }
  CHECK(joiner.is_empty());
  return entries;
}

std::vector<std::string> texts_of(const std::vector<TaskLog::Entry>& entries, std::size_t skipped = 0) {
  std::vector<std::string> texts;
  for (std::size_t index = skipped; index < entries.size(); ++index) texts.push_back(entries[index].bytes);
  return texts;
}

}  // namespace

TEST_CASE("reading on after any entry loses and repeats nothing, however senders interleave") {
  constexpr std::size_t senders = 3;
  std::mt19937 random(GENERATE(range(1U, 20U)));
  std::vector<std::vector<std::string>> written(senders);
  std::vector<std::deque<Piece>> unsent(senders);
  std::size_t pieces = 0;
  for (std::size_t number = 0; number < 15; ++number) {
    const std::size_t sender = random() % senders;
    written[sender].push_back(std::to_string(sender) + std::to_string(number) +
                              std::string(random() % 20, 'x'));
    split_entry(written[sender].back(), sender, 4, [&](std::string_view key, std::string_view value) {
      CHECK(value.size() <= 4);
      unsent[sender].emplace_back(key, value);
      ++pieces;
    });
  }
  std::vector<Piece> partition;
  while (partition.size() < pieces) {
    std::deque<Piece>& next = unsent[random() % senders];
    if (next.empty()) continue;
    partition.push_back(next.front());
    next.pop_front();
  }

  const auto entries = read_from(partition, 0);
  std::vector<std::vector<std::string>> read(senders);
  for (const auto& entry : entries)
    read[static_cast<std::size_t>(entry.bytes[0] - '0')].push_back(entry.bytes);
  CHECK(read == written);
  for (std::size_t index = 0; index < entries.size(); ++index)
    CHECK(texts_of(read_from(partition, entries[index].next)) == texts_of(entries, index + 1));
}

TEST_CASE("a missing piece and a foreign record are faults") {
  std::vector<Piece> pieces;
  split_entry("abc", 0, 1,
              [&](std::string_view key, std::string_view value) { pieces.emplace_back(key, value); });
  PieceJoiner joiner;
  joiner.add(0, pieces[0].first, pieces[0].second);
  CHECK_THROWS_WITH(joiner.add(2, pieces[2].first, pieces[2].second), "a piece before it is missing");
  CHECK_THROWS_AS(joiner.add(3, "someone's key", "x"), Failure);
}

TEST_CASE("the last node to claim a task has it, and one that has started again is listed once") {
  NodeRegistry registry;
  registry.add({.instance_id = "1", .name = "a", .link_address = "x:1", .tasks = {0, 1}});
  registry.add({.instance_id = "2", .name = "b", .link_address = "x:2", .tasks = {1, 2}});
  CHECK(registry.owner(1)->name == "b");
  CHECK(registry.owner(3) == nullptr);
  registry.add({.instance_id = "3", .name = "a", .link_address = "x:3"});
  CHECK(registry.nodes().size() == 3);
  registry.add({.instance_id = "3", .name = "a", .link_address = "x:3", .tasks = {0}});
  REQUIRE(registry.nodes().size() == 2);
  CHECK(registry.nodes()[0].instance_id == "3");
  registry.remove("2");
  CHECK(registry.owner(1) == nullptr);
  CHECK(list_tasks({0, 1, 2, 5, 7, 8}) == "0-2, 5, 7-8");
}

TEST_CASE("a definition holds no secret, and tells each difference") {
  Plan plan{.sources = {{.name = "a", .kafka = "one"}, {.name = "b", .kafka = "two"}},
            .features = {{.name = "risk", .key = {"us\"er"}, .store = StorePlan{.password = "hunter2"}}}};
  plan.kafka.settings["sasl.password"] = "hunter2";
  const std::string json = Definition::for_new_cluster(plan, 4).json();
  CHECK(json.find("hunter2") == std::string::npos);
  const Definition cluster = Definition::parse(json);
  CHECK(cluster.differences(Definition::for_new_cluster(plan, 4)).empty());

  std::swap(plan.sources[0], plan.sources[1]);
  plan.features[0].source = 1;
  plan.features[0].ttl = std::chrono::hours{1};
  Definition node = Definition::for_new_cluster(plan, 5);
  CHECK(cluster.differences(node) ==
        "\n  --tasks: 5 here, 4 in the cluster"
        "\n  features.risk.ttl: \"1h\" here, not set in the cluster"
        "\n  sources: \"b, a\" here, \"a, b\" in the cluster");
  node.wire_format = 1;
  CHECK_THAT(cluster.differences(node), Catch::StartsWith("\n  the wire format: 1 here, "));
  CHECK_THROWS_AS(Definition::parse(R"({"id":"../x","tasks":1,"settings":{}})"), Failure);
}

TEST_CASE("a definition and a status are written as the JSON that earlier versions wrote") {
  for (const char* json : {R"({"id":"00ff","wire_format":1,"tasks":3,"settings":{"a":"x\"y","b.é":"2"}})",
                           R"({"id":"00ff","wire_format":2,"tasks":3,"settings":{},"details":{"c":"\t"}})"})
    CHECK(Definition::parse(json).json() == json);

  const NodeStatus ready{"a",         7,
                         "h:1",       "h:2",
                         "/s",        NodeStatus::State::ready,
                         {0, 1},      {1},
                         {2},         std::chrono::milliseconds{1500},
                         3,           4,
                         {5, 6, 8, 9}};
  const ClusterStatus status{"c", 2, {ready, {.name = "b"}}};
  CHECK(status.json() ==
        R"({"cluster":"c","ready":true,"tasks":2,"nodes":[)"
        R"({"name":"a","pid":7,"address":"h:1","link":"h:2","status":"ready","alive":true,"tasks":[0,1],)"
        R"("starting":[1],"unreachable_tasks":[2],"lag":1.500,"held":3,"state_dir":"/s","state_bytes":4,)"
        R"("records":5,"inbox_bytes":6,"change_bytes":8,"link_bytes":9},)"
        R"({"name":"b","pid":0,"address":"","link":"","status":"unreachable","alive":false,"tasks":[],)"
        R"("starting":[],"unreachable_tasks":[],"lag":null,"held":0,"state_dir":"","state_bytes":0,)"
        R"("records":0,"inbox_bytes":0,"change_bytes":0,"link_bytes":0}]})");
}
