#pragma once

#include <algorithm>

#include "base/clock.hpp"

namespace tidegate {

/// The date by which `max_ahead` judges records. It follows a clock's date forwards, and runs on steadily
/// when that is set back, since the records' times do. One thread uses it.
class MonotonicDate {
 public:
  /// The clock must outlive it.
  explicit MonotonicDate(const Clock& clock) : clock_(clock) {}

  ArrivalTime read() const {
    // In this order, a pause between the two readings cannot put the date ahead.
    const ArrivalTime date = clock_.date();
    const ArrivalTime now = clock_.now();
    if (!now.finite()) return date;
    offset_ = std::max(offset_, date - now);
    return std::max(date, now + offset_);
  }

  /// Goes on from a date that an earlier run has reached.
  void advance_to(ArrivalTime date) { offset_ = std::max(offset_, date - clock_.now()); }

 private:
  const Clock& clock_;
  mutable Duration offset_ = -forever;  ///< From the clock's steady time.
};

}  // namespace tidegate
