#include "runtime/feed/resting_partitions.hpp"

namespace tidegate {

void RestingPartitions::rest_if_quiet(InputPartition& partition, ArrivalTime now) {
  constexpr Duration quiet = std::chrono::seconds{1};
  if (now < std::max(partition.may_rest_from, partition.last_record_at + quiet) || &partition == awake_)
    return;
  partition.may_rest_from = now + quiet;
  ChangeWatch* const watch = partition.reader->watch([this, &partition] { wake(partition); });
  if (watch == nullptr) return;
  if (std::exchange(watch_, watch) == nullptr) {
    awake_ = &partition;
    return;
  }
  ++count_;
  partition.is_resting = true;
  partition.state.read_through = ArrivalTime::max();
  on_change_(partition);
}

void RestingPartitions::poll() {
  if (count_ > 0) watch_->poll();
}

void RestingPartitions::poll_for_samples(ArrivalTime moment) {
  poll();
  quiet_through_ = moment;
}

void RestingPartitions::wake(InputPartition& partition) {
  if (!std::exchange(partition.is_resting, false)) return;
  --count_;
  ++waking_;
  partition.is_exhausted = false;
  partition.state.read_through = partition.delivered_state.read_through = quiet_through_;
  partition.waking_delivery = partition.first_in_flight + partition.in_flight.size();
  on_change_(partition);
}

void RestingPartitions::note_receipts(InputPartition& partition) {
  if (!partition.waking_delivery || partition.first_in_flight <= *partition.waking_delivery) return;
  partition.waking_delivery.reset();
  --waking_;
}

}  // namespace tidegate
