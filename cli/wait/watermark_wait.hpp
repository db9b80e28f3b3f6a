#pragma once

#include <string>

#include "base/retry.hpp"
#include "cli/wait/sensors.hpp"

namespace tidegate {

/// Polls a sensor until its watermark reaches a time. The timeout counts from construction.
class WatermarkWait {
 public:
  struct Result {
    bool reached = false;
    EventTime watermark;
    std::string fault;           ///< The fault of the last reading, if it had one.
    bool is_incomplete = false;  ///< The table does not have the partition, as `fault` says.
    FinalHistory history;
  };

  WatermarkWait(EventTime until, Duration timeout, Duration poll);

  Result watch(const WatermarkSensor& sensor);
  /// Whether a running request should be cancelled, because the timeout is long past.
  bool is_overdue() { return last_reading_deadline_.has_passed(); }

 private:
  EventTime until_;
  Duration poll_;
  Deadline deadline_;
  Deadline last_reading_deadline_;
};

}  // namespace tidegate
