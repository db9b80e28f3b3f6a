#include "runtime/node/source_startup.hpp"

#include <algorithm>
#include <optional>

#include "actors/source/source_schema.hpp"
#include "base/log.hpp"
#include "base/memory_budget.hpp"
#include "plan/derived_sources.hpp"
#include "plan/finalize_plan.hpp"
#include "runtime/checkpoint/past_run.hpp"
#include "runtime/checkpoint/promise_journal.hpp"
#include "runtime/node/source_beginning.hpp"
#include "runtime/node/unsaved_partitions.hpp"

namespace tidegate {
namespace {

using PartitionReaders = std::vector<std::unique_ptr<PartitionReader>>;

/// A new partition starts at its source's watermarks, so that it cannot pull them back.
void add_new_states(const SourcePlan& source, const PartitionReaders& readers,
                    std::map<std::size_t, UnsavedPartition> unsaved, std::vector<PartitionState>& states) {
  const bool is_known = !states.empty();
  SourceProgress saved(source);
  for (std::size_t number = 0; number < states.size(); ++number)
    saved.advance({number, {}, states[number].reached()});
  const Watermarks start = is_known ? saved.watermarks() : Watermarks{};
  for (std::size_t number = states.size(); number < readers.size(); ++number) {
    if (is_known && readers[number])
      log_info("{} is the new partition {} of `{}`", readers[number]->name(), number, source.name);
    PartitionState& state = states.emplace_back(std::move(unsaved[number].state));
    state.watermarks = state.start = start;
  }
}

/// Tells each state what its log has lost, so that answers which rest on it are `partial`.
void record_gaps(const PartitionReaders& readers, const std::vector<ResumePoint>& resumed,
                 const Environment& environment, std::vector<PartitionState>& states) {
  for (std::size_t number = 0; number < readers.size(); ++number) {
    if (!readers[number]) continue;
    const bool is_rewound = number < resumed.size() && resumed[number].rewind;
    const bool lacks_start = is_rewound && !environment.can_rewind(resumed[number].cursor);
    const LogGap gap = readers[number]->gap();
    states[number].note_gap(gap == LogGap::none && lacks_start ? LogGap::start : gap);
  }
}

/// The reader of a source that is made from a trigger. It has no partitions.
class NoReader final : public SourceReader {
 public:
  PartitionReaders discover() override { return {}; }
};

/// The sources that are made from a root's triggers have its partitions.
void add_derived_states(const Plan& plan, std::size_t root, GateStart& gate) {
  for (const std::size_t source : descendants_of(plan, root)) {
    std::vector<PartitionState>& states = gate.partitions[source];
    for (std::size_t number = states.size(); number < gate.partitions[root].size(); ++number) {
      states.push_back(std::move(gate.unsaved_partitions[source][number].state));
      states.back().start = gate.partitions[root][number].start;
    }
  }
}

/// The fields that the node takes from a source's records. Nothing if it takes whole records.
std::optional<std::vector<std::string>> used_fields(const Topology& topology, std::size_t source) {
  const SourceSchema schema(topology, source);
  const Projection& projection = schema.projection();
  const auto is_notified = [&](const auto& table) { return table->source == source; };
  if (projection.wants_events || projection.digest_without ||
      std::ranges::any_of(topology.plan.finalize, is_notified))
    return std::nullopt;
  std::vector<std::string> names;
  for (const Projection::Field& field : projection.fields()) {
    if (!field.path.empty()) names.push_back(field.path);
  }
  return names;
}

/// Null unless this is the first start of a `replay --as-run`, and the source has a `max_delay`.
const std::vector<PastRun::Partition>* past_partitions(const SourcePlan& source, const NodeOptions& options,
                                                       const Recovery* recovery) {
  if (!options.as_run || recovery != nullptr || !source.max_delay) return nullptr;
  return &options.as_run->sources.at(source.name);
}

void follow_past_run(const std::vector<PastRun::Partition>& past, std::vector<PartitionState>& states) {
  for (std::size_t number = 0; number < std::min(past.size(), states.size()); ++number) {
    states[number].watermarks = states[number].start = past[number].start;
    states[number].promises_ahead = past[number].promises;
  }
}

void recover_promises(const SourcePlan& source, const std::string& directory,
                      std::vector<PartitionState>& states) {
  PromiseJournal::Promises unsaved = PromiseJournal::read(directory);
  for (std::size_t number = 0; number < states.size(); ++number) {
    std::vector<Promise>& ahead = states[number].promises_ahead;
    for (const Promise& promise : unsaved[{source.name, number}]) {
      if (promise.after >= states[number].settled) ahead.push_back(promise);
    }
    std::ranges::sort(ahead);
  }
}

}  // namespace

ReadOptions read_options(const Topology& topology, std::size_t index, const NodeOptions& options) {
  const SourcePlan& source = topology.plan.sources[index];
  ReadOptions reading{options.follow && source.follow, options.gate.durable,
                      topology.plan.limits.record_bytes};
  reading.kafka = topology.plan.kafka;
  if (const auto& budget = topology.options.memory)
    reading.queue_bytes =
        std::min(reading.queue_bytes, budget->passing_bytes() / 3 / topology.plan.sources.size());
  reading.skip_gaps = options.skip_gaps;
  reading.accepts_lost_start = options.accepts_redeployment || source.history.until.finite();
  reading.fields = used_fields(topology, index);
  reading.owns = [&topology, index](std::size_t partition) {
    return topology.runs_shard(topology.task_of_partition(index, partition));
  };
  return reading;
}

StartedSource start_source(const Topology& topology, std::size_t index, const NodeOptions& options,
                           const Environment& environment, const Recovery* recovery, GateStart& gate) {
  const SourcePlan& source = topology.plan.sources[index];
  if (source.from) return {std::make_unique<NoReader>()};
  ReadOptions reading = read_options(topology, index, options);
  if (recovery != nullptr) reading.resume = recovery->resume(index, gate);
  const std::vector<PastRun::Partition>* past = past_partitions(source, options, recovery);
  // A live run numbers files as they appear.
  for (std::size_t number = 0; past != nullptr && source.kafka.empty() && number < past->size(); ++number)
    reading.resume.push_back({(*past)[number].cursor, true});
  StartedSource started{environment.open_source(source, reading)};
  started.partitions = started.reader->discover();

  std::vector<PartitionState>& states = gate.partitions[index];
  std::map<std::size_t, UnsavedPartition> unsaved = std::move(gate.unsaved_partitions[index]);
  if (!unsaved.empty() && source.kafka.empty()) {
    const auto again = open_source(source, reading);
    PartitionReaders probes = again->discover();
    unsaved = match_unsaved_partitions(source, std::move(unsaved), states.size(),
                                       std::span(started.partitions).subspan(states.size()), probes);
  }
  add_new_states(source, started.partitions, std::move(unsaved), states);
  record_gaps(started.partitions, reading.resume, environment, states);
  if (past != nullptr) follow_past_run(*past, states);
  if (recovery != nullptr && source.max_delay) recover_promises(source, options.state, states);
  add_derived_states(topology.plan, index, gate);
  const OpenedSource opened{topology, index, reading, started.partitions};
  mark_latest_starts(opened, environment, recovery != nullptr ? &recovery->manifest() : nullptr, gate);
  add_history(opened, states);
  return started;
}

}  // namespace tidegate
