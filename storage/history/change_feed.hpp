#pragma once

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <string>
#include <vector>

#include "messages/outputs.hpp"
#include "messages/snapshot.hpp"
#include "storage/history/history.hpp"

namespace tidegate {

/// Finds the changes of one shard of a published feature. It notes when each key may change and, once the
/// watermark has passed that moment, reads the key just before it and at it. So a published change is by
/// construction what a `complete` answer says, and no published value has to be kept.
class ChangeFeed {
 public:
  ChangeFeed(const Topology& topology, std::size_t feature, std::size_t shard);

  /// Whether the row changes a time that is already published. Only an input that grows after its end can.
  bool rewrites_past(const RowView& row) const;
  /// Call before the row is added to `history`.
  void note(const RowView& row, const History& history);
  std::vector<ValueChange> collect(const SourceProgress& progress, History& history);

  /// The oldest time at which it will read this key. A stalled slice holds back only its own history.
  EventTime horizon(std::string_view key) const;

  /// While a slice is held, its changes wait.
  void hold(std::string_view slice, bool held) { slices_[slice].held = held; }
  /// The changes that this watermark makes final are out, so no amendment can come before it.
  void note_collected(std::string_view name, EventTime watermark);
  /// For a slice whose history is replaced: all before `from` is published, and stays so. Keys that this
  /// left with another value than `after` gives them get a change at `from`. Only `keys` can differ.
  void amend(std::string_view slice, EventTime from, History& before, History& after, const TextSet& keys);

  /// The moments to come are not saved: `note` finds them again in the restored rows.
  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  struct Slice {
    absl::btree_set<std::pair<EventTime, std::string>> moments;
    EventTime collected;
    bool held = false;
    /// What was published before a moment, where the history no longer says the same.
    absl::btree_map<std::pair<EventTime, std::string>, std::string> amended;
  };

  /// When the row first shows; minus infinity if it never does.
  EventTime first_moment(const Stamp& stamp) const;
  void expect(EventTime moment, std::string_view key);
  std::string value_at(EventTime time, std::string_view key, History& history);

  std::size_t number_;
  const FeaturePlan& feature_;
  bool sliced_;
  std::string stream_;
  TextMap<Slice> slices_;
  std::vector<EventTime> truncations_;
  bool unsaved_ = false;
  Bytes value_;
};

}  // namespace tidegate
