#include "scenarios/script/cluster_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "scenarios/script/values.hpp"

namespace tidegate {
namespace {

std::size_t read_node(Statement& in) {
  return static_cast<std::size_t>(in.integer(in.take("a node's number"), 1, ClusterScript::max_nodes)) - 1;
}

void read_links(Statement& in, ClusterStep& step) {
  if (in.accept("of")) {
    step.node = read_node(in);
    if (in.accept("with")) step.peer = read_node(in);
  }
  const std::string_view verb = in.choose({"cut", "delay", "lose", "repeat"});
  if (verb == "cut") {
    step.kind = ClusterStep::Kind::cut;
  } else if (verb == "delay") {
    step.kind = ClusterStep::Kind::delay;
    step.delay = read_delay(in);
  } else {
    step.kind = verb == "lose" ? ClusterStep::Kind::lose : ClusterStep::Kind::repeat;
    step.share = in.share(in.take("a share, such as 20%"));
  }
}

}  // namespace

void ClusterReader::read_size(Statement& in, Token first) {
  constexpr std::int64_t max_tasks = 64;
  if (cluster_.nodes > 0) in.fail(first, "a scenario has one `nodes` statement");
  cluster_.nodes = read_node(in) + 1;
  cluster_.tasks = std::max(cluster_.tasks, cluster_.nodes);
  while (!in.done()) {
    if (in.choose({"tasks", "session-timeout"}) == "tasks") {
      cluster_.tasks = static_cast<std::size_t>(in.integer(in.take("a count"), 1, max_tasks));
    } else {
      cluster_.session_timeout = in.positive_duration(in.take("a duration"));
    }
  }
}

void ClusterReader::read_step(Statement& in, Token subject, Period when) {
  if (cluster_.nodes == 0) in.fail(subject, "this is about a cluster", "add `nodes 3` above it");
  const bool lasts = when.to > when.from;
  ClusterStep step{.at = when.from,
                   .end = lasts ? when.to : ArrivalTime::min(),
                   .label = fmt::format("{} {}", subject.text, in.rest())};
  if (subject.text == "links") {
    read_links(in, step);
  } else if (subject.text == "commits") {
    if (in.accept("of")) step.node = read_node(in);
    in.choose({"fail"});
    step.kind = ClusterStep::Kind::bad_commits;
    step.share = in.share(in.take("a share, such as 20%"));
  } else {
    step.node = read_node(in);
    if (lasts) in.choose({"freeze"});
    step.kind = lasts ? ClusterStep::Kind::freeze
                      : static_cast<ClusterStep::Kind>(in.one_of(in.take("a step, such as `crash`"), "step",
                                                                 {"start", "stop", "crash", "wipe"}));
  }
  steps_.push_back({std::move(step), &in, subject});
}

void ClusterReader::finish() {
  std::ranges::stable_sort(steps_, {}, [](const Placed& placed) { return placed.step.at; });
  std::set<std::size_t> running;
  for (std::size_t node = 0; node < cluster_.nodes; ++node) running.insert(node);
  std::set<std::size_t> known = running;
  for (const Placed& placed : steps_) {
    if (placed.step.kind == ClusterStep::Kind::start) known.insert(placed.step.node.value_or(0));
  }
  const Placed* last_end = nullptr;
  for (const Placed& placed : steps_) {
    const ClusterStep& step = cluster_.steps.emplace_back(placed.step);
    const std::size_t node = step.node.value_or(0);
    for (const std::size_t named : {node, step.peer.value_or(0)}) {
      if (!known.contains(named))
        placed.statement->fail(placed.word, fmt::format("node {} never runs", named + 1));
    }
    if (step.kind > ClusterStep::Kind::freeze) continue;
    if (running.contains(node) == (step.kind == ClusterStep::Kind::start)) {
      placed.statement->fail(placed.word,
                             fmt::format("node {} is {} running", node + 1,
                                         step.kind == ClusterStep::Kind::start ? "already" : "not"));
    }
    if (step.kind == ClusterStep::Kind::start) {
      running.insert(node);
    } else if (step.kind != ClusterStep::Kind::freeze) {
      running.erase(node);
      last_end = &placed;
    }
  }
  if (last_end != nullptr && running.empty())
    last_end->statement->fail(last_end->word, "no node runs after this", "add `at TIME node N start`");
}

}  // namespace tidegate
