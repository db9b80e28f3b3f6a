#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/memory_budget.hpp"
#include "storage/history/cold_run.hpp"
#include "storage/history/fresh_rows.hpp"
#include "storage/history/history.hpp"
#include "storage/history/row_summaries.hpp"

namespace tidegate {

/// The rows of one history that are on disk. Keys are cut into ranges of their `run_order`, and each range
/// has a few runs, oldest first. A range is merged by itself and stays small, so no merge takes long.
class ColdRanges {
 public:
  using Run = std::shared_ptr<const ColdRun>;
  struct Totals {
    std::uint64_t rows = 0;
    std::uint64_t keys = 0;  ///< At least this many, since runs may or may not share keys.
  };

  /// The topology must outlive it, and have a budget.
  ColdRanges(const Topology& topology, const RowSet& row_set);

  const Totals& totals() const { return totals_; }

  /// Writes all of a history's rows but its truncations. There must be no runs yet.
  void write(const History& all);
  void write(const FreshRows& fresh);
  /// Takes back what `for_each_run` has given, in that order.
  void attach(std::uint32_t first_order, Run run);
  void for_each_run(const std::function<void(std::uint32_t first_order, const ColdRun&)>& visit) const;

  /// Those that may have entries of this order, oldest first.
  std::span<const Run> runs_of(std::uint32_t order) const;
  /// Null unless it is of a window history.
  const RowSummaries* summaries() const { return summaries_ ? &*summaries_ : nullptr; }
  /// As `ColdRun::read` for each run, oldest first.
  bool read(std::uint32_t order, bool may_wait, Bytes& out) const;
  /// Visits its rows and `fresh` together, as `History::save` orders them.
  void save(const FreshRows& fresh, const RowVisitor& visit) const;

  /// Merges the ranges that are due until it has read `allowance` bytes, which it lowers by what it has.
  /// Returns whether pruning has dropped something.
  bool merge(const Horizon& horizon, std::uint64_t& allowance);
  /// Merges and prunes them all.
  bool merge_all(const Horizon& horizon);

 private:
  struct Range {
    std::uint32_t first_order = 0;
    std::vector<Run> runs;
    bool has_expired = false;  ///< It was pruned after its newest row had left every window.
  };
  class RangeWriter;

  /// Returns the ranges that take its place.
  std::vector<Range> pruned(const Range& range, const Horizon& horizon, bool& has_dropped) const;
  /// Makes one of its newer runs, without looking into their entries.
  void join_newer(Range& range) const;
  template <class Merge>
  void change_each(Merge merge);
  void count();

  const Topology& topology_;
  const RowSet& row_set_;
  MemoryBudget& budget_;
  std::optional<RowSummaries> summaries_;
  std::vector<Range> ranges_{1};
  Totals totals_;
  MemoryAccount indexes_;
  MemoryAccount disk_;
};

}  // namespace tidegate
