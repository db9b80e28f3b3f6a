#pragma once

#include <string>
#include <vector>

#include "actors/source/expressions.hpp"

namespace tidegate {

/// Finds what gives reason to doubt a trigger in its own record: a flaw in a computed field that it reads, or
/// a degraded decision that the record was made from. Any thread may use it.
class TriggerFlaws {
 public:
  /// All must outlive it.
  TriggerFlaws(const Plan& plan, const TriggerPlan& trigger, Expressions& expressions);

  bool can_doubt() const { return can_doubt_; }
  bool is_doubted(const SourceBatch& batch, std::size_t row) const;
  bool is_flawed(const SourceBatch& batch, KeyId key, std::size_t row) const;
  /// What to report of a record that has fired, or that a flaw has kept from firing. Empty if nothing.
  std::string describe(const SourceBatch& batch, std::size_t row) const;

 private:
  const TriggerPlan& trigger_;
  const Expressions& expressions_;
  FilterId where_;
  std::vector<FieldId> fields_;  ///< The computed ones that it reads.
  bool can_doubt_ = false;
};

}  // namespace tidegate
