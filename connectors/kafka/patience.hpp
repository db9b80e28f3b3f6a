#pragma once

#include <algorithm>
#include <functional>

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

using StopRequested = std::function<bool()>;

/// How long one piece of work waits for the brokers: `longest`, or seconds once the process is asked to stop.
class Patience {
 public:
  explicit Patience(const StopRequested& stop_requested, Steady::duration longest = max_outage)
      : stop_requested_(stop_requested), deadline_(Steady::now() + longest) {}

  bool is_over() {
    constexpr std::chrono::seconds when_stopping{5};
    if (stop_requested_()) deadline_ = std::min(deadline_, Steady::now() + when_stopping);
    return Steady::now() >= deadline_;
  }

 private:
  const StopRequested& stop_requested_;
  Steady::time_point deadline_;
};

}  // namespace tidegate::kafka
