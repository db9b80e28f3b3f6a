#pragma once

#include "base/clock.hpp"
#include "runtime/node/waker.hpp"

// What the loops that drive a node on the wall clock share.
namespace tidegate {

class Node;

/// Says when an interval of wall time has passed.
class IntervalTimer {
 public:
  explicit IntervalTimer(Duration interval) : interval_(interval), next_(clock_.now() + interval) {}

  Duration left() const { return next_ - clock_.now(); }
  bool due() {
    const ArrivalTime now = clock_.now();
    if (now < next_) return false;
    next_ = now + interval_;
    return true;
  }

 private:
  WallClock clock_;
  Duration interval_;
  ArrivalTime next_;
};

/// How often progress is reported, and files are checked when no event says that they changed.
constexpr Duration discovery_interval = std::chrono::milliseconds{200};

/// Sleeps until there is something to do or `other` is readable, and takes in the partitions that have
/// appeared.
void wait_for_work(Node& node, const Waker& waker, Duration longest, int other = -1);

}  // namespace tidegate
