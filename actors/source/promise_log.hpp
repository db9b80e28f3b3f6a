#pragma once

#include <algorithm>
#include <deque>
#include <limits>
#include <string>
#include <utility>

#include "actors/source/partition_state.hpp"
#include "messages/promise.hpp"

namespace tidegate {

/// The watermarks that `max_delay` gives one partition. It keeps those that make a record late, and gives
/// them again at the same places when the log is read again, so that the same records are late.
class PromiseLog {
 public:
  PromiseLog(std::string source, std::size_t partition, const PartitionState& state)
      : source_(std::move(source)),
        partition_(partition),
        ahead_(state.promises_ahead.begin(), state.promises_ahead.end()) {}

  /// The last position up to which no promise is due.
  Position next() const {
    return ahead_.empty() ? Position{std::numeric_limits<std::int64_t>::max()} : ahead_.front().after;
  }

  /// The greatest watermark of those that were given up to this position, which it then forgets.
  EventTime take_through(Position position) {
    EventTime watermark;
    for (; !ahead_.empty() && ahead_.front().after <= position; ahead_.pop_front())
      watermark = std::max(watermark, ahead_.front().watermark);
    return watermark;
  }

  /// The record at this position is older than the watermark.
  void note_broken(Position position, EventTime watermark) {
    if (std::exchange(noted_, watermark) == watermark) return;
    Packer out(unsaved_);
    // The position before offset 0 is the end of the history, whether there is one or not.
    Promise{position.value == 0 ? history_end : Position{position.value - 1}, watermark}.pack(out);
  }

  void save(Snapshot& snapshot, PartitionState& state) {
    state.promises_ahead.assign(std::ranges::lower_bound(ahead_, state.settled, {}, &Promise::after),
                                ahead_.end());
    if (unsaved_.empty()) return;
    snapshot.push_back({stream::name(stream::promises, partition_, source_)});
    snapshot.back().blocks.push_back(std::exchange(unsaved_, {}));
  }

  /// For a partition that is read again.
  void restore(const SavedState& saved) {
    for (const Promise& promise : read_promises(saved, source_, partition_)) ahead_.push_back(promise);
    std::sort(ahead_.begin(), ahead_.end());
  }

 private:
  std::string source_;
  std::size_t partition_;
  std::deque<Promise> ahead_;
  EventTime noted_;
  Bytes unsaved_;
};

}  // namespace tidegate
