#pragma once

#include <functional>
#include <vector>

#include "runtime/feed/input_partition.hpp"

namespace tidegate {

/// Lets the quiet partitions of one source rest, so that thousands of finished files cost a live run nothing.
///
/// A resting partition is not read, and tells the shards that it has no backlog at any moment. One partition
/// that could rest stays awake, and its moments speak for the others: it takes a sample only after a look at
/// the watch. When one wakes, no moment passes on until the shards have heard of that.
class RestingPartitions {
 public:
  /// `on_change` is told of each partition that has begun or ceased to rest.
  explicit RestingPartitions(std::function<void(InputPartition&)> on_change)
      : on_change_(std::move(on_change)) {}

  bool empty() const { return count_ == 0; }
  /// Whether the moments of the source's samples have to be held back.
  bool is_waking() const { return waking_ > 0; }

  /// For a partition that has nothing to read or to deliver.
  void rest_if_quiet(InputPartition& partition, ArrivalTime now);
  /// Wakes those that have changed.
  void poll();
  /// The same, for samples that will be of this moment, which must have passed.
  void poll_for_samples(ArrivalTime moment);
  void wake(InputPartition& partition);
  void note_receipts(InputPartition& partition);
  /// For new readers. None may be resting.
  void forget_watch() {
    watch_ = nullptr;
    awake_ = nullptr;
  }

 private:
  std::function<void(InputPartition&)> on_change_;
  ChangeWatch* watch_ = nullptr;
  const InputPartition* awake_ = nullptr;
  ArrivalTime quiet_through_;  ///< No resting partition had more at this moment.
  std::size_t count_ = 0;
  std::size_t waking_ = 0;
};

}  // namespace tidegate
