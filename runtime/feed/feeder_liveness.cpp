// How a feeder tells which partitions are behind, idle or at rest.
#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "runtime/feed/feeder.hpp"

namespace tidegate {

void Feeder::on_thread_stall() {
  for (SourceTotals& source : sources_) source.resumed_at = clock_.now();
  wants_samples_ = true;
}

bool Feeder::is_catching_up(const InputPartition& partition) const {
  if (partition.done || partition.paused || partition.state.unreachable) return false;
  // At the hard limit, only timeouts can make room to read on.
  if (pacer_.has_triggers(partition.source) && status_.held >= topology_.plan.limits.held_triggers_hard)
    return false;
  const SourceTotals& source = sources_[partition.source];
  // The receipts decide this, since rows that are still in flight have answered nobody yet.
  return partition.throttled ||
         source.progress.partitions()[partition.number].reader.read_through < source.resumed_at;
}

std::set<std::size_t> Feeder::postponed_triggers() const {
  std::set<std::size_t> triggers;
  for (const Need& need : topology_.needs) {
    const auto lags = [&](const InputPartition* partition) {
      return partition != nullptr && is_catching_up(*partition);
    };
    for (const std::size_t input : pacer_.inputs_of(need.source)) {
      if (std::ranges::any_of(by_source_[input], lags)) triggers.insert(need.trigger);
    }
  }
  return triggers;
}

void Feeder::track_fetches(InputPartition& partition) const {
  constexpr Duration longest_fetch = std::chrono::milliseconds{500};
  const ArrivalTime now = clock_.now();
  if (!partition.is_exhausted || !partition.awaited_until.finite())
    partition.awaited_until = now + longest_fetch;
  // The last position may be that of a transaction's marker.
  const std::optional<Position> last = partition.reader->last_position();
  partition.is_awaited =
      now < partition.awaited_until && last && last->value - 1 > partition.last_read.shown();
}

void Feeder::track_live(ArrivalTime now) {
  const bool take_samples = wants_samples_;
  for (RestingPartitions& resting : resting_) {
    if (take_samples) resting.poll_for_samples(now);
  }
  wants_samples_ = false;
  for (InputPartition* const one : awake()) {
    InputPartition& partition = *one;
    if (options_.paced && partition.is_exhausted) track_quiet(partition, now);
    if (pacer_.has_features(partition.source)) {
      if (has_backlogs_) track_backlog(partition, now, take_samples);
      track_idleness(partition, now);
    }
    if (may_rest(partition)) resting_[partition.source].rest_if_quiet(partition, now);
  }
  if (now < resting_tracked_at_ + std::chrono::minutes{1}) return;
  resting_tracked_at_ = now;
  for (InputPartition& partition : partitions_) {
    if (partition.is_resting) track_quiet(partition, now);
  }
}

bool Feeder::may_rest(const InputPartition& partition) const {
  // Looking at a few costs less than waking them does.
  constexpr std::size_t few_to_look_at = 16;
  if (partition_count(partition.source) <= few_to_look_at || !partition.is_exhausted) return false;
  const SourcePlan& source = topology_.plan.sources[partition.source];
  const bool is_settled =
      !pacer_.has_features(partition.source) ||
      (partition.samples.empty() && (partition.state.idle || source.idle_after == forever));
  // A promise is made for each partition, and a source that is made from triggers asks about each.
  return is_settled && has_backlogs_ && !partition.waking_delivery && !source.max_delay &&
         !topology_.options.task && derived_.empty();
}

void Feeder::track_backlog(InputPartition& partition, ArrivalTime now, bool take_sample) {
  const bool unreachable = !partition.reader->is_reachable();
  if (std::exchange(partition.state.unreachable, unreachable) != unreachable) mark_changed(partition);
  if (take_sample) {
    // Dropping a sample only makes its triggers wait for the next.
    constexpr std::size_t most_samples = 4096;
    const std::uint64_t available = partition.reader->available();
    const bool supersedes = !partition.samples.empty() && partition.samples.back().available == available;
    if (supersedes || partition.samples.size() == most_samples) partition.samples.pop_back();
    partition.samples.push_back({now, available});
  }
  if (resting_[partition.source].is_waking()) return;
  for (; !partition.samples.empty() && partition.samples.front().available <= partition.reader->consumed();
       partition.samples.pop_front()) {
    partition.state.read_through = partition.samples.front().at;
    mark_changed(partition);
  }
}

void Feeder::track_quiet(InputPartition& partition, ArrivalTime now) {
  constexpr Duration long_quiet = std::chrono::hours{1};
  if (!pacer_.has_triggers(partition.source) || now <= partition.last_record_at + long_quiet ||
      !partition.reader->is_drained(true))
    return;
  EventTime newest;
  for (const SourceTotals& source : sources_) newest = std::max(newest, source.progress.extent().greatest);
  const EventTime assumed = std::min(newest, EventTime{date().nanos}) - long_quiet;
  const bool was_assumed = std::exchange(partition.assumed_greatest, assumed).finite();
  pacer_.note(partition);
  if (was_assumed || !assumed.finite()) return;
  log_info("{} has had no trigger for an hour, so it no longer keeps history from being pruned",
           partition.reader->name());
}

void Feeder::track_idleness(InputPartition& partition, ArrivalTime now) {
  if (now < partition.last_record_at + topology_.plan.sources[partition.source].idle_after) return;
  // A partition that was not read in this round may be paused, not quiet.
  const bool idle = !partition.paused && partition.reader->is_drained(partition.is_exhausted);
  if (std::exchange(partition.state.idle, idle) != idle) mark_changed(partition);
}

ArrivalTime Feeder::next_idle() const {
  ArrivalTime next = ArrivalTime::max();
  if (topology_.options.backfill || std::ranges::all_of(topology_.plan.sources, [](const SourcePlan& source) {
        return source.idle_after == forever;
      }))
    return next;
  const ArrivalTime now = clock_.now();
  for (const InputPartition* const one : awake()) {
    const InputPartition& partition = *one;
    if (partition.state.idle || !pacer_.has_features(partition.source)) continue;
    const ArrivalTime idle_at =
        partition.last_record_at + topology_.plan.sources[partition.source].idle_after;
    if (idle_at > now) next = std::min(next, idle_at);
  }
  return next;
}

}  // namespace tidegate
