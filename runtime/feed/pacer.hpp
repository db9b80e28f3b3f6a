#pragma once

#include <absl/container/btree_map.h>
#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fold_tree.hpp"
#include "messages/router_status.hpp"
#include "plan/topology.hpp"
#include "runtime/feed/input_partition.hpp"

namespace tidegate {

/// The rules for which partition to read next, and for how much history may go. It merges partitions by
/// event time, so that neither triggers nor history pile up, and never pauses one that a deadline waits for.
class Pacer {
 public:
  explicit Pacer(const Topology& topology);

  /// Whether anything waits for its watermarks: a feature, or a table that lands it.
  bool has_features(std::size_t source) const { return sources_[source].has_features; }
  bool has_triggers(std::size_t source) const { return sources_[source].has_triggers; }

  void update(const RouterStatus& status);
  bool is_at_limit() const { return held_ >= topology_.plan.limits.held_triggers || is_crowded_; }

  /// Call when a partition is added, and whenever its times change, it ends, or it begins or ceases to rest.
  /// It must then stay at its address.
  void note(InputPartition& partition);

  /// How far in event time the partition has been read, for the merge.
  EventTime merge_time(const InputPartition& partition) const;
  /// The sources with readers that can hold this one back.
  const std::set<std::size_t>& inputs_of(std::size_t source) const { return sources_[source].inputs; }
  /// Whether a trigger's timeout is running while it waits for this partition.
  bool is_urgent(const InputPartition& partition) const {
    return sources_[partition.source].watched > 0 && may_read(partition);
  }
  bool has_watches() const {
    return std::ranges::any_of(sources_, [](const Source& source) { return source.watched > 0; });
  }
  /// The partition that is furthest behind, or null if nothing should be read until a receipt is back.
  InputPartition* next() const;

  /// At the hard limit: the need that only reading more triggers could meet, if there is one.
  std::optional<std::size_t> stuck_need() const;
  std::size_t most_open_need() const { return most_open_; }

  /// For each feature, the oldest time that a trigger, held or yet to be read, can read it at.
  std::vector<EventTime> read_horizons(const RouterStatus& status) const;
  /// For each feature, the time before which history may go. Features that share rows get the same.
  std::vector<EventTime> horizons(const RouterStatus& status) const;
  void set_remote_horizons(std::vector<EventTime> horizons) { remote_horizons_ = std::move(horizons); }
  void keep_history() { keeps_history_ = true; }

  /// What a feature that nothing reads keeps, for a trigger that a redeployment may add.
  static constexpr std::chrono::hours unread_history{1};

 private:
  /// How far some partitions have come.
  struct Reach {
    Reach joined(const Reach& other) const {
      return {std::min(least, other.least), std::max(assumed, other.assumed),
              std::max(greatest, other.greatest), has_partitions || other.has_partitions};
    }

    EventTime least = EventTime::max();  ///< Of those that have not ended.
    EventTime assumed;                   ///< The greatest, with what is assumed of quiet ones.
    EventTime greatest;
    bool has_partitions = false;
  };
  struct Source {
    FoldTree<Reach> reach;
    bool has_features = false;
    bool has_triggers = false;
    Duration lead{0};  ///< How far past its triggers' times their needs read.
    std::int64_t open = 0;
    std::int64_t watched = 0;
    std::set<std::size_t> inputs;
  };

  bool may_read(const InputPartition& partition) const;
  /// Whether only reading more triggers can move the source on.
  bool awaits_only_triggers(std::size_t source) const;
  EventTime oldest_unread(std::size_t trigger) const;

  const Topology& topology_;
  std::vector<Source> sources_;
  /// The partitions that may have more to read, by merge time, source and number.
  absl::btree_map<std::tuple<EventTime, std::size_t, std::size_t>, InputPartition*> queue_;
  std::vector<EventTime> remote_horizons_;  ///< The horizons of the other tasks.
  std::vector<bool> feeds_;                 ///< For each trigger, whether a source is made from it.
  std::vector<std::int64_t> open_;          ///< For each need.
  bool keeps_history_ = false;
  bool is_crowded_ = false;
  std::size_t held_ = 0;
  std::size_t most_open_ = 0;
  std::int64_t most_open_count_ = 0;
};

}  // namespace tidegate
