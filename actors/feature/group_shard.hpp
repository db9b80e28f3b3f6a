#pragma once

#include <algorithm>
#include <deque>
#include <functional>

#include "actors/feature/row_set_shard.hpp"

namespace tidegate {

/// One shard of a history group: the state of one feature partition. It hands each message to the row set or
/// the features that it is for.
class GroupShard {
 public:
  /// The topology must outlive it.
  GroupShard(const Topology& topology, std::size_t group, std::size_t shard);
  GroupShard(const GroupShard&) = delete;
  GroupShard& operator=(const GroupShard&) = delete;

  std::size_t group() const { return group_; }
  std::size_t shard() const { return shard_; }
  FeatureOutbox& outbox() { return outbox_; }
  std::deque<RowSetShard>& row_sets() { return row_sets_; }
  /// It must be one of the group's, as must the next.
  RowSetShard& row_set(std::size_t row_set);
  FeatureShard& feature(std::size_t feature);
  template <class Visit>
  void for_each_feature(Visit visit) {
    for (RowSetShard& rows : row_sets_) std::ranges::for_each(rows.features(), std::ref(visit));
  }

  void ask(AskBatch batch);
  void watch(std::vector<Watch> watches);
  void expire(NeedId id) { of_need(id.need).expire(id); }
  void keep(ReleasedAnswers released, ArrivalTime now);
  void wake();
  /// Whether it has put needs off for a full outbox, or for keys on disk. `wake` goes on with them.
  bool has_deferred();

  /// `horizons` has one for each feature of the pipeline.
  void save(Snapshot& snapshot, const std::vector<EventTime>& horizons, bool compacts);

 private:
  FeatureShard& of_need(std::uint32_t need) { return feature(topology_.needs[need].plan->feature); }

  const Topology& topology_;
  std::size_t group_;
  std::size_t shard_;
  FeatureOutbox outbox_;
  std::deque<RowSetShard> row_sets_;
};

}  // namespace tidegate
