#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/node_hash_map.h>

#include <tuple>
#include <vector>

#include "actors/answer/answerer.hpp"
#include "actors/feature/notification_index.hpp"
#include "messages/watches.hpp"

namespace tidegate {

template <class Hash>
Hash AbslHashValue(Hash state, const NeedId& id) {
  return Hash::combine(std::move(state), id.ticket, id.need, id.router);
}

inline NeedQuery query_of(const Watch& watch) {
  const std::string_view key = watch.key();
  return {watch.id,
          watch.hash,
          watch.time,
          watch.read_at,
          key,
          std::string_view(watch.name).substr(key.size()),
          watch.partition,
          watch.own_position};
}

/// The waiting needs of one shard of one feature, indexed by what can end their wait.
class WatchList {
 public:
  explicit WatchList(const Answerer& rules) : rules_(rules) {}

  bool empty() const { return watches_.empty(); }
  std::size_t size() const { return watches_.size(); }
  bool awaits_notifications() const { return !by_notification_.empty(); }

  /// Fetches the places that `add` and `remove` are likely to need.
  void prefetch(const Watch& watch) const {
    watches_.prefetch(watch.id);
    by_notification_.prefetch(watch.hash);
  }

  void add(Watch added);
  const Watch* find(NeedId id) const;
  void remove(NeedId id);

  /// Notes a notification, for `candidates`.
  void notify(std::string_view name, EventTime time) { notices_.emplace_back(hash_text(name), time); }
  /// The watches that may be met now, each once. The caller decides.
  std::vector<const Watch*> candidates(const SourceProgress& progress);

 private:
  template <class Time>
  using Queue = absl::btree_set<std::pair<Time, NeedId>>;

  /// A partition, whether it is waited for by read time or by position, and the value that it has to reach.
  using OwnLogWait = std::tuple<std::uint32_t, bool, std::int64_t, NeedId>;

  OwnLogWait own_log_wait(const Watch& watch) const;
  void index(const Watch& watch);
  /// Indexes the watches whose own logs have caught up with them, and adds them to `ids`.
  void take_caught_up(const SourceProgress& progress, std::vector<NeedId>& ids);
  std::vector<NeedId> take_notified();

  const Answerer& rules_;
  absl::node_hash_map<NeedId, Watch> watches_;  ///< A watch is too large for a table's vacant slots.
  TextMap<Queue<EventTime>> by_watermark_;      ///< For each slice, by the time that has to be passed.
  NotificationIndex by_notification_;           ///< A collision of hashes only adds a candidate.
  Queue<ArrivalTime> by_read_at_;
  /// Those that first wait for a source that is made from their own log. They are in no other index, where
  /// they would be looked at in vain.
  absl::btree_set<OwnLogWait> by_own_log_;
  Duration widest_shift_ = -forever;
  Duration widest_tolerance_{0};
  std::vector<std::pair<std::uint64_t, EventTime>> notices_;  ///< By the hash of the name.
};

}  // namespace tidegate
