// How a feeder moves the watermarks of the sources that have a `max_delay`.
#include <algorithm>
#include <utility>

#include "plan/derived_sources.hpp"
#include "runtime/feed/feeder.hpp"

namespace tidegate {

void Feeder::track_promises(ArrivalTime now) {
  const bool takes_samples = now >= promised_at_ + promise_period_;
  if (takes_samples) promised_at_ = now;
  for (InputPartition& partition : partitions_) {
    const std::optional<Duration>& max_delay = topology_.plan.sources[partition.source].max_delay;
    if (!max_delay || partition.state.ended) continue;
    auto& samples = partition.promise_samples;
    if (takes_samples && partition.reader->is_reachable()) {
      constexpr std::size_t most_samples = 256;
      if (samples.size() == most_samples) samples.pop_back();
      // In this order, all that was in the log at that date lies before that end.
      const ArrivalTime at = date();
      samples.push_back({at, partition.reader->available()});
    }
    for (; !samples.empty() && samples.front().available <= partition.reader->consumed_with_uncommitted();
         samples.pop_front()) {
      partition.promised = EventTime{samples.front().at.nanos} - *max_delay;
      mark_changed(partition);
    }
  }
}

/// Recorded traffic is read as it arrives, so just before each instant every partition is at its end.
void Feeder::promise_by_recorded_clock() {
  const ArrivalTime now = clock_.now();
  const ArrivalTime before = std::exchange(promised_at_, now);
  if (!before.finite() || before == now) return;
  for (InputPartition& partition : partitions_) {
    const std::optional<Duration>& max_delay = topology_.plan.sources[partition.source].max_delay;
    if (!max_delay || partition.state.ended) continue;
    partition.promised = EventTime{now.nanos} - *max_delay;
    mark_changed(partition);
  }
  deliver_all(now);
}

ArrivalTime Feeder::next_promise() const {
  if (promise_period_ == forever || all_ended()) return ArrivalTime::max();
  if (!topology_.options.recorded) return promised_at_ + promise_period_;
  // The virtual clock stops only while a trigger waits, and at the very instant that completes the oldest.
  ArrivalTime next = ArrivalTime::max();
  const ArrivalTime now = clock_.now();
  for (std::size_t number = 0; number < topology_.needs.size(); ++number) {
    const Need& need = topology_.needs[number];
    const auto& max_delay = topology_.plan.sources[root_source(topology_.plan, need.source)].max_delay;
    if (!max_delay || status_.needs[number].open == 0) continue;
    const ArrivalTime due = ArrivalTime{status_.triggers[need.trigger].oldest.nanos} + need.plan->shift +
                            *max_delay + Duration{1};
    next = std::min(next, due > now ? due : now + promise_period_);
  }
  return next;
}

}  // namespace tidegate
