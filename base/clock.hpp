#pragma once

#include <algorithm>
#include <chrono>

#include "base/time.hpp"

namespace tidegate {

/// The source of processing time, passed in so that tests and the simulator can control it. Any thread may
/// read it.
class Clock {
 public:
  virtual ~Clock() = default;
  /// Monotonic: it never goes back.
  virtual ArrivalTime now() const = 0;
  /// The calendar time, which `max_ahead` compares event times with. It may jump either way.
  virtual ArrivalTime date() const { return now(); }
};

/// The real clock. `now` starts at the system time and then follows the steady clock, so setting the system
/// time moves no deadline.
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

/// A clock that moves only when it is advanced. For one thread only.
class VirtualClock : public Clock {
 public:
  ArrivalTime now() const override { return now_; }
  void advance_to(ArrivalTime time) { now_ = std::max(now_, time); }

 private:
  ArrivalTime now_;
};

}  // namespace tidegate
