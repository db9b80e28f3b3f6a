#pragma once

#include <memory>

#include "runtime/monitor/live_inspector.hpp"
#include "runtime/monitor/monitored_node.hpp"

namespace tidegate {

class PendingTrial;
class TrialReader;

/// Passes the rounds of trials on to a node's actors, which reply by themselves. Only the driving thread
/// calls it.
class TrialRounds {
 public:
  /// `node` must outlive it.
  explicit TrialRounds(const MonitoredNode& node);
  TrialRounds(const TrialRounds&) = delete;
  TrialRounds& operator=(const TrialRounds&) = delete;
  ~TrialRounds();

  void start(const LiveInspector::Call& call);
  void take_new_rules();

 private:
  void add_own_rows(PendingTrial& pending);

  const MonitoredNode& node_;
  std::unique_ptr<TrialReader> reader_;
};

}  // namespace tidegate
