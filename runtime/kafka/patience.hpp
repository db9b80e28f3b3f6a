#pragma once

#include <algorithm>
#include <functional>

#include "runtime/kafka/client.hpp"

namespace tidegate::kafka {

using StopRequested = std::function<bool()>;

/// How long one piece of work waits for the brokers: minutes, or seconds once the process is asked to stop.
class Patience {
 public:
  explicit Patience(const StopRequested& stop_requested) : stop_requested_(stop_requested) {}

  bool is_over() {
    if (stop_requested_()) deadline_ = std::min(deadline_, Steady::now() + longest_outage_at_stop);
    return Steady::now() >= deadline_;
  }

 private:
  const StopRequested& stop_requested_;
  Steady::time_point deadline_ = Steady::now() + longest_outage;
};

}  // namespace tidegate::kafka
