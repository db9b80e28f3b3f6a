#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/feed/feeder.hpp"
#include "runtime/monitor/alert_log.hpp"

namespace tidegate {

/// Keeps an alert open for each partition that has broken its `max_delay` within the last minute. It needs no
/// `[alerts]` table. Only the driving thread calls it.
class PromiseAlerts {
 public:
  /// The references must outlive it.
  PromiseAlerts(const Topology& topology, const Feeder& feeder, AlertLog& log)
      : topology_(topology), feeder_(feeder), log_(log) {}

  bool is_due(ArrivalTime now) const { return feeder_.broken_promises() != seen_ || now >= next_step_; }
  /// When an open alert is next to close.
  ArrivalTime next_step() const { return next_step_; }
  void check(ArrivalTime now, EventTime date);

 private:
  struct Breach {
    std::uint64_t records = 0;
    ArrivalTime last;
  };

  const Topology& topology_;
  const Feeder& feeder_;
  AlertLog& log_;
  std::map<std::string, Breach> breaches_;  ///< By the name of the alert.
  std::uint64_t seen_ = 0;
  ArrivalTime next_step_ = ArrivalTime::max();
};

}  // namespace tidegate
