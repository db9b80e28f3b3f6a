#pragma once

#include <algorithm>
#include <cstddef>

#include "base/time.hpp"

namespace tidegate {

/// Says when a pass over all keys will pay: once a generation of rows, half as many as there are keys, has
/// fallen behind the horizon. So pruning costs a constant for each row, and nothing while the horizon is
/// stuck.
class SweepSchedule {
 public:
  void count_rows(std::size_t count, EventTime last_visible) {
    young_rows_ += count;
    newest_ = std::max(newest_, last_visible);
  }

  EventTime newest() const { return newest_; }

  /// `prunable` is the time up to which rows could go now.
  bool due(EventTime prunable, std::size_t keys) {
    if (!closed_ && young_rows_ > 0 && 2 * young_rows_ >= keys) {
      closed_ = true;
      generation_end_ = newest_;
      young_rows_ = 0;
    }
    if (!closed_ || prunable < generation_end_) return false;
    closed_ = false;
    return true;
  }

 private:
  std::size_t young_rows_ = 0;
  EventTime newest_;
  bool closed_ = false;
  EventTime generation_end_;
};

}  // namespace tidegate
