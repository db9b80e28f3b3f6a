#pragma once

#include "runtime/monitor/alert_log.hpp"
#include "runtime/monitor/progress_tracker.hpp"

namespace tidegate {

/// Applies the pipeline's alert rules to the tracked progress: it opens and closes alerts, and explains what
/// holds a trigger back. The monitor owns it, and only the driving thread calls it.
class AlertEvaluator {
 public:
  /// The references must outlive it.
  AlertEvaluator(const Topology& topology, const ProgressTracker& progress)
      : topology_(topology), progress_(progress) {}

  /// How often `check` is to be called: `forever` if the pipeline has no alerts.
  static Duration interval(const Plan& plan);

  /// Updates the log for every watched slice. In a cluster it does so only in task 0.
  void check(EventTime now);
  AlertLog& log() { return log_; }
  const AlertLog& log() const { return log_; }

  /// Appends a row for each slice of the feature.
  void add_slices(std::size_t feature, std::vector<SliceInfo>& rows) const;
  /// If the need has no answer, fills in what it waits for and whom to page.
  void explain(HeldNeed& need) const;

 private:
  /// The alerts that watch the feature, and then those that watch its source.
  std::vector<const AlertRule*> rules_of(std::size_t feature) const;
  /// The first of those, or null.
  const AlertRule* rule_of(std::size_t feature) const;
  std::set<std::string> slices_of(std::size_t source, const AlertRule* rule) const;

  const Topology& topology_;
  const ProgressTracker& progress_;
  AlertLog log_;
};

}  // namespace tidegate
