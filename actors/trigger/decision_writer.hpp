#pragma once

#include <string>
#include <vector>

#include "actors/trigger/held_batch.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Writes the decision records of one of the pipeline's triggers.
class DecisionWriter {
 public:
  /// `trigger` must outlive it.
  explicit DecisionWriter(const TriggerPlan& trigger);

  /// Appends one line. Every need must have its answer.
  void write(const HeldBatch& held, std::size_t index, bool degraded, Duration waited, Bytes& out) const;

 private:
  const TriggerPlan* trigger_;
  std::string start_;
  /// For each need, status and wait: the answer up to its `as_of`.
  std::vector<std::string> answer_starts_;
  std::size_t fixed_bytes_ = 0;
};

}  // namespace tidegate
