#pragma once

#include "runtime/monitor/alert_log.hpp"
#include "runtime/monitor/progress_tracker.hpp"

namespace tidegate {

/// Holds a survey against the pipeline's alerts, and says who holds a trigger back.
class AlertEvaluator {
 public:
  /// The references must outlive it.
  AlertEvaluator(const Topology& topology, const ProgressTracker& progress)
      : topology_(topology), progress_(progress) {}

  /// How often `check` is to be called: `forever` if the pipeline has no alerts.
  static Duration interval(const Plan& plan);

  void check(EventTime now);
  AlertLog& log() { return log_; }
  const AlertLog& log() const { return log_; }

  void add_slices(std::size_t feature, std::vector<SliceInfo>& rows) const;
  /// Fills in what holds an open need, and whom to page.
  void explain(HeldNeed& need) const;

 private:
  /// The first that watches the feature, or else its source; null if none does.
  const AlertRule* rule_of(std::size_t feature) const;
  std::set<std::string> slices_of(std::size_t source, const AlertRule* rule) const;

  const Topology& topology_;
  const ProgressTracker& progress_;
  AlertLog log_;
};

}  // namespace tidegate
