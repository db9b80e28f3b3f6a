#include "scenarios/world/schedule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/memory_budget.hpp"
#include "base/time_text.hpp"
#include "scenarios/world/memory_source.hpp"

namespace tidegate {
namespace {

/// Picks when faults happen and how long they last.
class FaultTimes {
 public:
  FaultTimes(const Scenario& scenario, const Logs& logs, Random& random)
      : random_(random), arrivals_(arrivals_of(logs)) {
    if (arrivals_.empty()) arrivals_.push_back(scenario.start);
    const auto [first, last] = std::ranges::minmax(arrivals_);
    length_ = std::max<Duration>(last - first, std::chrono::seconds{1});
  }

  /// At or soon after a record, since little can go wrong while nothing happens.
  ArrivalTime instant() {
    const ArrivalTime arrival = arrivals_[random_.below(arrivals_.size())];
    return arrival + span();
  }
  /// From nothing to a good part of the run.
  Duration span() {
    const Duration most = length_ / random_.pick({4, 20, 100, 100'000});
    return std::chrono::floor<std::chrono::milliseconds>(random_.up_to(most));
  }

 private:
  Random& random_;
  std::vector<ArrivalTime> arrivals_;
  Duration length_;
};

void vary_settings(Schedule& schedule, Random& random) {
  NodeOptions& node = schedule.node;
  node.scheduling.any_order = random.chance(0.75);
  node.gate.shards = random.pick<std::size_t>({1, 1, 2, 3});
  node.gate.always_hold = random.chance(0.2);
  node.feeder = {.chunk_bytes = random.pick<std::size_t>({1, 200, 1000, 100'000}),
                 .chunks_in_flight = random.pick<std::size_t>({1, 2, 8}),
                 .paced = random.chance(0.5)};
  if (node.feeder.paced && random.chance(0.25)) schedule.held_triggers = 1 + random.below(8);
}

/// In some runs nearly every key is on disk, and in some of those held triggers are too.
void vary_memory(Schedule& schedule) {
  Random random(schedule.seed, "memory");
  if (!random.chance(0.3)) return;
  constexpr std::uint64_t ample = std::uint64_t{1} << 40U;
  schedule.node.gate.memory = std::make_shared<MemoryBudget>(
      MemoryBudget::Options{.limit = ample,
                            .history_bytes = random.pick<std::uint64_t>({1, 1000, 10'000}),
                            .held_bytes = random.pick<std::uint64_t>({0, 1, 10'000})});
  schedule.last_wait = std::chrono::seconds{3};
}

ProcessStep draw_fault(FaultTimes& moments, Random& random) {
  using Kind = ProcessStep::Kind;
  constexpr std::array<std::pair<Kind, std::string_view>, 6> faults{{{Kind::crash, "crash"},
                                                                     {Kind::power_loss, "power-loss"},
                                                                     {Kind::power_loss, "power-loss"},
                                                                     {Kind::stop, "stop"},
                                                                     {Kind::bad_writes, "disk fails writes"},
                                                                     {Kind::bad_syncs, "disk fails syncs"}}};
  const auto& [kind, label] = faults[random.below(faults.size())];
  const ArrivalTime at = moments.instant();
  return {.kind = kind, .at = at, .end = at + moments.span(), .label = std::string(label)};
}

void add_cluster_fault(ClusterScript& cluster, FaultTimes& moments, Random& random) {
  using Kind = ClusterStep::Kind;
  constexpr std::array<std::string_view, 10> verbs{"start", "stop",  "crash", "wipe",   "freeze",
                                                   "cut",   "delay", "lose",  "repeat", "fail"};
  const std::size_t kind = random.below(verbs.size());
  ClusterStep step{.kind = static_cast<Kind>(kind), .at = moments.instant()};
  step.end = step.at + moments.span();
  // Half of the faults outlast the group's session timeout.
  if (random.chance(0.5)) step.end = step.end + cluster.session_timeout;
  const std::size_t node = step.kind == Kind::start ? cluster.nodes : random.below(cluster.nodes);
  if (step.kind <= Kind::freeze) {
    step.node = node;
    step.label = fmt::format("node {} {}", node + 1, verbs[kind]);
  } else {
    if (random.chance(0.5)) step.node = node;
    step.label = fmt::format("{}{} {}", step.kind == Kind::bad_commits ? "commits" : "links",
                             step.node ? fmt::format(" of {}", node + 1) : "", verbs[kind]);
  }
  if (step.kind == Kind::delay) {
    step.delay.second = std::chrono::milliseconds{random.pick({10, 300, 2000})};
    step.label += fmt::format(" uniform(0s, {})", format_duration(step.delay.second));
  } else if (step.kind > Kind::delay) {
    const int percent = random.pick({10, 30, 60});
    step.share = percent / 100.0;
    step.label += fmt::format(" {}%", percent);
  }
  const ArrivalTime end = step.kind < Kind::freeze ? std::exchange(step.end, ArrivalTime::min()) : step.end;
  cluster.steps.push_back(step);
  if (step.kind > Kind::start && step.kind < Kind::freeze)
    cluster.steps.push_back({.at = end, .node = node, .label = fmt::format("node {} start", node + 1)});
}

void vary_cluster(Schedule& schedule, FaultTimes& moments, Random& random) {
  ClusterScript& cluster = schedule.cluster;
  schedule.node.feeder.paced = true;
  // Every task commits at every interval, so a short one makes a run slow.
  schedule.checkpoint_every = std::chrono::milliseconds{random.pick({100, 250, 700})};
  cluster.tasks = random.pick<std::size_t>({2, 3, cluster.tasks});
  cluster.session_timeout = random.pick<Duration>({std::chrono::milliseconds{300}, cluster.session_timeout});
  for (auto left = 1 + random.below(6); left > 0; --left) add_cluster_fault(cluster, moments, random);
  std::ranges::stable_sort(cluster.steps, {}, &ClusterStep::at);
}

InputFault draw_stall(const Scenario& scenario, FaultTimes& moments, Random& random) {
  const std::size_t input = random.below(scenario.inputs.size());
  const std::size_t partition = random.below(scenario.inputs[input].partitions);
  const ArrivalTime from = moments.instant();
  return {.target = {input, partition},
          .from = from,
          .to = from + moments.span(),
          .label = fmt::format("stall {}[{}]", scenario.inputs[input].source.name, partition)};
}

}  // namespace

Schedule scripted_schedule(const Scenario& scenario, std::uint64_t seed) {
  Schedule schedule{.seed = seed,
                    .logs = make_logs(scenario, seed),
                    .input_faults = scenario.input_faults,
                    .cluster = scenario.cluster,
                    .checkpoint_every = scenario.checkpoint_every};
  schedule.node.gate = {.shards = 1, .publish_watermarks = true};
  schedule.node.scheduling.seed = seed;
  schedule.node.feeder.paced = scenario.cluster.nodes > 0;
  schedule.node.follow = true;
  return schedule;
}

Schedule chaotic_schedule(const Scenario& scenario, std::uint64_t seed) {
  Schedule schedule = scripted_schedule(scenario, seed);
  schedule.chaotic = true;
  Random random(seed, "chaos");
  vary_settings(schedule, random);
  vary_memory(schedule);
  FaultTimes moments(scenario, schedule.logs, random);
  if (random.chance(0.5)) schedule.checkpoint_every = moments.span() + std::chrono::milliseconds{1};
  for (auto left = random.below(4); left > 0; --left) {
    apply_input_fault(schedule.logs,
                      schedule.input_faults.emplace_back(draw_stall(scenario, moments, random)), random);
  }
  if (scenario.cluster.nodes > 0) {
    vary_cluster(schedule, moments, random);
    return schedule;
  }
  for (auto left = 1 + random.below(5); left > 0; --left)
    schedule.faults.push_back(draw_fault(moments, random));
  std::ranges::stable_sort(schedule.faults, {}, &ProcessStep::at);
  return schedule;
}

}  // namespace tidegate
