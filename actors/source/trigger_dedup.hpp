#pragma once

#include <memory>
#include <string>

#include "actors/source/partition_state.hpp"
#include "plan/topology.hpp"
#include "storage/history/dedup_memory.hpp"

namespace tidegate {

/// One trigger's `dedup` in one partition. A rebuild reads old records again, and must find the same ones
/// resent although their ids are all known by now. So it gets a second memory for as long as it lasts.
class TriggerDedup {
 public:
  TriggerDedup(const Topology& topology, std::size_t trigger, std::size_t partition,
               const PartitionState& state)
      : plan_(topology.plan.triggers[trigger]),
        ids_(stream::name(stream::dedup, partition, plan_.name), reach(), topology.options.durable),
        rebuild_stream_(stream::name(stream::rebuild_dedup, partition, plan_.name)),
        resumes_rebuild_(state.position != Position{}) {
    if (state.position >= state.settled) return;
    rebuild_ids_ = std::make_unique<DedupMemory>(rebuild_stream_, reach(), topology.options.durable);
    if (!resumes_rebuild_) rebuild_ids_->start_anew();
  }

  /// `greatest` is the greatest time before the record in its partition. `is_new` is false during a rebuild.
  DedupMemory::Repeat add(std::string_view id, EventTime time, EventTime greatest, bool is_new) {
    // Only an expired trigger could repeat an older id.
    const EventTime oldest_needed = greatest - plan_.expire_after;
    if (is_new) return ids_.add(id, time, oldest_needed);
    return rebuild_ids_ ? rebuild_ids_->add(id, time, oldest_needed) : DedupMemory::Repeat::none;
  }

  bool has(std::string_view id, EventTime time) const { return ids_.has(id, time); }

  void erase(const ErasedValues& erased) {
    ids_.erase(erased);
    if (rebuild_ids_) rebuild_ids_->erase(erased);
  }

  void save(Snapshot& snapshot, bool is_rebuilding) {
    ids_.save(snapshot);
    if (!rebuild_ids_) return;
    if (is_rebuilding) return rebuild_ids_->save(snapshot);
    rebuild_ids_.reset();
    snapshot.push_back({rebuild_stream_, true});
  }

  void restore(const SavedState& saved) {
    ids_.restore(saved);
    if (rebuild_ids_ && resumes_rebuild_) rebuild_ids_->restore(saved);
  }

 private:
  Duration reach() const { return plan_.dedup.value_or(Duration{0}); }

  const TriggerPlan& plan_;
  DedupMemory ids_;
  std::string rebuild_stream_;
  std::unique_ptr<DedupMemory> rebuild_ids_;
  bool resumes_rebuild_;
};

}  // namespace tidegate
