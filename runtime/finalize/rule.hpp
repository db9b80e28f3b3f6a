#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/pack.hpp"
#include "messages/finalize_command.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {

/// The event times that one commit added to a table, as its partition column gives them.
class TableCommit {
 public:
  /// Without a slice, the rows may be of any. A table that has no slices uses the empty name.
  using Slice = std::optional<std::string>;
  struct Bounds {
    EventTime least;  ///< Minus infinity if it is not known.
    EventTime greatest;
    std::uint64_t rows = 0;  ///< Zero if it is not known.
    EventTime own_time;  ///< For an output, the greatest of the lines' own times, whatever the column says.
  };
  /// The bounds, by slice and by the partition of their least time.
  using Parts = std::map<std::pair<Slice, EventTime>, Bounds>;

  explicit TableCommit(Partitioning partition) : partition_(std::move(partition)) {}

  void add(const Slice& slice, const Bounds& bounds);
  const Parts& parts() const { return parts_; }
  const Partitioning& partition() const { return partition_; }

  std::string id;
  EventTime at;  ///< When it was committed.

 private:
  Partitioning partition_;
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

/// How far one slice lets its table come, before the margin.
struct SliceWatermark {
  /// Stands for the slices that are hidden in files of mixed rows. No key text has a control character.
  static constexpr const char* unknown = "\x1f";
  static constexpr const char* unknown_label = "(unknown)";

  /// As users write it.
  std::string label() const;

  std::string slice;  ///< Key text.
  EventTime watermark;
};

/// Computes one table's finalization watermark W, which says that every partition that ends at or before W is
/// complete. Give it only what has been committed. W never goes back. It does no I/O.
class FinalizationRule {
 public:
  /// What was wrong with a commit, for `TableReporter`.
  struct CommitIssues {
    std::vector<LateData> late;
    /// The commit's times are unknown, so it holds the statistics back for as long as it is among the recent
    /// commits.
    bool lacks_bounds = false;
    bool is_ahead = false;      ///< Some times are beyond `max_ahead`, and do not count.
    bool mixes_slices = false;  ///< Some rows are of no known slice, and that holds the watermark back.
  };

  explicit FinalizationRule(FinalizeRules rules);

  CommitIssues add(const TableCommit& commit);
  /// Takes the writer's watermark or, for statistics, a heartbeat. Either declares that all rows before
  /// `time` are committed. Without a slice, it applies to all slices.
  void declare_watermark(const TableCommit::Slice& slice, EventTime time);
  /// Makes a slice hold the watermark back, even though it has no commit yet.
  void expect_slice(const std::string& slice) { find(slice); }
  /// Starts the statistics again, because some commits are unknown or were undone.
  void forget_commits();

  /// The watermark that the commits and the declared watermarks allow, if rows from `unwritten` on may still
  /// be on their way. It is never below `watermark()`.
  EventTime allowed(EventTime unwritten = EventTime::max()) const;
  /// Call when readers may see this watermark. From then on, rows that land before it are late.
  void raise(EventTime to) { watermark_ = std::max(watermark_, to); }
  EventTime watermark() const { return watermark_; }
  /// The slices that count.
  std::vector<SliceWatermark> slices() const;

  /// A slice that is retired holds nothing back. `force` raises the watermark at once.
  void apply(const FinalizeCommand& command);
  const std::set<std::string>& retired() const { return retired_; }
  const std::vector<TimeSpan>& forced() const { return forced_; }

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
  std::set<std::string> retired_;
  std::vector<TimeSpan> forced_;
};

}  // namespace tidegate
