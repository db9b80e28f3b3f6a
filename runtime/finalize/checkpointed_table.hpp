#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "messages/topology.hpp"
#include "runtime/finalize/marker_folder.hpp"
#include "runtime/finalize/notifications.hpp"
#include "runtime/finalize/partitioned_output.hpp"
#include "runtime/finalize/table_report.hpp"

namespace tidegate {

class Feeder;

/// A table whose watermark moves with the node's checkpoints: a partitioned output, or one that a source
/// sends notifications of. `cut` runs on the node's thread. `prepare` and `publish` follow it, on any thread,
/// and end before the next.
class CheckpointedTable {
 public:
  /// For each source and partition, the last record that earlier runs had read.
  using Settled = std::vector<std::vector<Position>>;

  /// The references must outlive it.
  CheckpointedTable(const Topology& topology, const FinalizePlan& plan, Disk& disk, TableReport& report,
                    Settled settled);

  std::size_t first_source() const { return sources_.front(); }
  /// Null unless it is that kind.
  PartitionedOutput* output() { return output_.get(); }
  Notifications* notifications() { return notifications_.get(); }

  /// Empties the output of an earlier run, the markers first.
  void start_over();
  bool has_published() const { return markers_ && markers_->watermark().finite(); }

  struct Moment {
    std::uint64_t checkpoint = 0;
    EventTime now;
    /// The end of the sources finalizes no partition that ends later.
    EventTime last_end = EventTime::max();
    bool is_isolated = false;  ///< A repair holds back changes of the first source.
  };
  /// With no message under way. Returns where the output's files stand, if it has any.
  std::optional<PartitionFiles::Mark> cut(const Feeder& feeder, const Moment& moment);
  /// Before the checkpoint is committed: syncs the lines that it speaks of, and reports the late ones.
  void prepare();
  /// After it: writes the markers. Returns the watermark.
  EventTime publish();

  void pack(Packer& out) const;
  void unpack(Unpacker& in);

 private:
  void add(Commit commit);
  /// Returns whether every source has ended.
  bool take_promises(const Feeder& feeder, EventTime now);
  EventTime allowed_for_output(const Feeder& feeder, bool sources_ended, EventTime last_end) const;
  bool is_rebuilding(const Feeder& feeder) const;

  const Topology& topology_;
  const FinalizePlan& plan_;
  Disk& disk_;
  TableReport& report_;
  Settled settled_;
  std::vector<std::size_t> sources_;
  FinalizationRule rule_;
  bool was_isolated_;  ///< At the last cut, or perhaps in an earlier run.
  std::optional<MarkerFolder> markers_;
  std::unique_ptr<PartitionedOutput> output_;
  std::unique_ptr<Notifications> notifications_;
  std::set<EventTime> used_;  ///< The partitions that have data and may have no marker yet.
  std::vector<std::string> unsynced_;
  std::vector<std::pair<Commit, FinalizationRule::Verdict>> untold_;
};

}  // namespace tidegate
