#pragma once

#include <string>
#include <vector>

#include "storage/aggregate/aggregator.hpp"
#include "storage/history/cold_run.hpp"

namespace tidegate {

/// The summaries that the long keys of a window history have on disk. They serve every aggregate of the row
/// set that does not need its rows.
class RowSummaries final : public SpanMaker {
 public:
  /// The topology must have a budget.
  RowSummaries(const Topology& topology, const RowSet& rows);

  const std::string& form() const override { return form_; }
  std::size_t span_bytes() const override { return span_bytes_; }
  void summarize(std::string_view entries, ColdSpan& span) const override;
  Summary unpack(const ColdSpan& span) const;

 private:
  std::vector<AccumulatorPlan> plans_;
  std::string form_;
  std::size_t span_bytes_;
};

}  // namespace tidegate
