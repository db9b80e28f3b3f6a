#pragma once

#include <algorithm>
#include <chrono>

#include "base/time.hpp"

namespace tidegate {

/// Any thread may read a clock.
class Clock {
 public:
  virtual ~Clock() = default;
  /// Never goes back.
  virtual ArrivalTime now() const = 0;
  /// The date, for `max_ahead`. It may jump.
  virtual ArrivalTime date() const { return now(); }
};

class WallClock : public Clock {
 public:
  ArrivalTime now() const override { return started_ + (std::chrono::steady_clock::now() - started_steady_); }
  ArrivalTime date() const override { return system_date(); }

  static ArrivalTime system_date() {
    return {Duration{std::chrono::system_clock::now().time_since_epoch()}.count()};
  }

 private:
  ArrivalTime started_ = system_date();
  std::chrono::steady_clock::time_point started_steady_ = std::chrono::steady_clock::now();
};

/// Stands still until it is set. For one thread only.
class VirtualClock : public Clock {
 public:
  ArrivalTime now() const override { return now_; }
  void advance_to(ArrivalTime time) { now_ = std::max(now_, time); }

 private:
  ArrivalTime now_;
};

}  // namespace tidegate
