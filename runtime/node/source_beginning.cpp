#include "runtime/node/source_beginning.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/file/path_patterns.hpp"
#include "plan/derived_sources.hpp"
#include "runtime/feed/history_reader.hpp"

namespace tidegate {
namespace {

/// How far back from the end of the history an id can be that a record of the log repeats.
std::optional<Duration> reach_of_dedup(const Plan& plan, std::size_t source) {
  std::optional<Duration> reach;
  for (const TriggerPlan& trigger : plan.triggers) {
    // A repeat with the very same time is in the history too.
    if (trigger.source == source && trigger.dedup > Duration{0}) reach = std::max(reach, trigger.dedup);
  }
  return reach;
}

Position read_to_the_end(PartitionReader& reader) {
  constexpr std::size_t chunk_bytes = std::size_t{1} << 20U;
  Position last;
  for (bool goes_on = true; goes_on;) {
    const std::uint64_t consumed = reader.consumed();
    const Chunk chunk = reader.read(chunk_bytes);
    if (!chunk.frames.empty()) last = chunk.frames.back().position;
    goes_on = !chunk.frames.empty() || reader.consumed() != consumed;
  }
  return last;
}

/// All that a pipe gives is new. The end of a file is found by reading it through a second reader.
std::vector<Position> last_positions(const OpenedSource& opened, const Environment& environment) {
  const SourcePlan& source = opened.topology.plan.sources[opened.index];
  std::vector<Position> positions(opened.readers.size());
  std::unique_ptr<SourceReader> again;
  std::vector<std::unique_ptr<PartitionReader>> probes;
  for (std::size_t number = 0; number < positions.size() && !reads_pipe(source); ++number) {
    const PartitionReader* reader = opened.readers[number].get();
    if (reader == nullptr) continue;
    if (const std::optional<Position> last = reader->last_position()) {
      positions[number] = *last;
      continue;
    }
    if (!again) {
      again = environment.open_source(source, opened.reading);
      probes = again->discover();
    }
    const auto probe =
        std::ranges::find_if(probes, [&](const auto& one) { return one && one->name() == reader->name(); });
    if (probe != probes.end()) positions[number] = read_to_the_end(**probe);
  }
  return positions;
}

}  // namespace

void add_history(const OpenedSource& opened, std::vector<PartitionState>& states) {
  const SourcePlan& source = opened.topology.plan.sources[opened.index];
  if (!source.history.until.finite()) return;
  const std::optional<Duration> reach = reach_of_dedup(opened.topology.plan, opened.index);
  std::vector<std::size_t> unread;
  for (std::size_t number = 0; number < (reach ? opened.readers.size() : 1); ++number) {
    if (opened.readers[number] && states[number].position < history_end) unread.push_back(number);
  }
  if (unread.empty()) return;
  std::unique_ptr<HistoryFiles> files = open_history(source, opened.reading);
  for (const std::size_t number : unread) {
    PartitionState& state = states[number];
    const bool is_under_way =
        state.position != Position{} || (state.reported() != Position{} && state.reported() < history_end);
    if (std::exchange(state.history_digest, files->digest()) == files->digest() || !is_under_way) continue;
    throw Failure(
        fmt::format("source {}: the files of its `history` have changed while they were being read. Put the "
                    "old ones back, or start with a new state",
                    source.name));
  }
  if (unread.front() == 0) {
    opened.readers[0] = with_history(std::move(files), std::move(opened.readers[0]));
    unread.erase(unread.begin());
  }
  if (unread.empty() || !reach) return;
  auto tails = open_history_tails(source, opened.reading, source.history.until - *reach, unread.size());
  for (std::size_t at = 0; at < unread.size(); ++at)
    opened.readers[unread[at]] = with_history(std::move(tails[at]), std::move(opened.readers[unread[at]]));
}

void mark_latest_starts(const OpenedSource& opened, const Environment& environment, const Manifest* saved,
                        GateStart& gate) {
  const Plan& plan = opened.topology.plan;
  std::vector<Position> ends;
  for (const TriggerPlan& trigger : plan.triggers) {
    const bool is_first_start = saved == nullptr || !saved->triggers.contains(trigger.name);
    if (!is_first_start || root_source(plan, trigger.source) != opened.index) continue;
    const bool starts_at_end = trigger.starts_at_latest && opened.topology.options.is_live;
    if (starts_at_end && ends.empty()) ends = last_positions(opened, environment);
    for (std::size_t number = 0; number < opened.readers.size(); ++number) {
      auto& started_after = gate.partitions[trigger.source][number].started_after;
      started_after.erase(trigger.name);
      if (starts_at_end) started_after.emplace(trigger.name, ends[number]);
    }
  }
}

}  // namespace tidegate
