#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/pack.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {

/// The event times that one commit added to a table, by the partition column.
class TableCommit {
 public:
  /// Without a slice, the rows may be of any. A table that has no slices uses the empty name.
  using Slice = std::optional<std::string>;
  struct Bounds {
    EventTime least;  ///< Minus infinity if it is not known.
    EventTime greatest;
    std::uint64_t rows = 0;  ///< Zero if it is not known.
    EventTime own_time;      ///< For an output: the greatest time that the lines have apart from the column.
  };
  /// By slice, and by the partition of the least time.
  using Parts = std::map<std::pair<Slice, EventTime>, Bounds>;

  explicit TableCommit(Duration partition) : partition_(partition) {}

  void add(const Slice& slice, const Bounds& bounds);
  const Parts& parts() const { return parts_; }
  Duration partition() const { return partition_; }

  std::string id;
  EventTime at;  ///< When it was committed.

 private:
  Duration partition_;
  Parts parts_;
};

/// Rows that a commit added to a partition that was final.
struct LateData {
  std::string commit;
  TableCommit::Slice slice;
  EventTime partition;
  TableCommit::Bounds bounds;
  EventTime watermark;
};

/// Keeps one table's finalization watermark W, which says that every partition that ends at or before W
/// is complete. It is told only of what is committed, and W never goes back.
class FinalizationRule {
 public:
  struct CommitIssues {
    std::vector<LateData> late;
    bool lacks_bounds = false;  ///< So it holds the statistics back for as long as it is among them.
    bool is_ahead = false;      ///< Of `max_ahead`, so some of it does not count.
    bool mixes_slices = false;  ///< Some rows are of no known slice, and that holds the watermark back.
  };

  explicit FinalizationRule(FinalizeRules rules);

  CommitIssues add(const TableCommit& commit);
  /// The writer's watermark, or for statistics a heartbeat: all before `time` is committed.
  /// Without a slice it speaks for all.
  void declare_watermark(const TableCommit::Slice& slice, EventTime time);
  /// Makes a slice count that has no commit yet.
  void expect_slice(const std::string& slice) { find(slice); }
  /// Some commits are unknown or were undone, so statistics start anew.
  void forget_commits();

  /// What the commits and promises so far allow, if rows from `unwritten` on may still be on their way.
  /// It is at least the watermark.
  EventTime allowed(EventTime unwritten = EventTime::max()) const;
  /// Call when readers may hear of this watermark: from then on, what lands before it is late.
  void raise(EventTime to) { watermark_ = std::max(watermark_, to); }
  EventTime watermark() const { return watermark_; }
  /// The slice that is furthest behind; empty if the table has none.
  std::string slowest_slice() const;

  void pack(Packer& out) const;
  void unpack(Unpacker& in);

 private:
  struct RecentCommit {
    EventTime at;
    EventTime least;
  };
  struct SliceState {
    EventTime declared;
    std::vector<RecentCommit> recent;  ///< In the order of `at`.
  };

  /// Null for a slice that does not count.
  SliceState* find(const std::string& slice);
  void add_recent(SliceState& slice, RecentCommit commit) const;
  EventTime watermark_of(const SliceState& slice) const;

  FinalizeRules rules_;
  EventTime watermark_;
  EventTime declared_;
  std::map<std::string, SliceState> slices_;
};

}  // namespace tidegate
