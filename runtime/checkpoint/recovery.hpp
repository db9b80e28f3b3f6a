#pragma once

#include <optional>

#include "actors/gate.hpp"
#include "connectors/source_reader.hpp"
#include "storage/checkpoint/redeployment.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {

/// A checkpoint as today's pipeline may use it: streams that a redeployment drops are not there.
class Recovery final : public SavedState {
 public:
  /// The references must outlive it. Throws a Failure if state would be lost, unless `allow_loss`.
  Recovery(const Topology& topology, const SnapshotStore& store, Manifest saved, bool allow_loss,
           const Redeployment::CanRewind& can_rewind, const SavedRepairs& repairs = {});

  const Manifest& manifest() const { return saved_; }
  void read(const std::string& stream, const std::function<void(std::string_view)>& visit) const override;
  std::optional<FilePlace> place_of(std::string_view block) const override { return store_.place_of(block); }

  /// Fills in the partitions and the published marks.
  void read_positions(GateStart& start) const;
  std::vector<ResumePoint> resume(std::size_t source, const GateStart& start) const;
  /// Lines that a feature published under another definition must not stand in for the new ones.
  void forget_redefined(GateStart& start) const;
  /// Fills in the held triggers, except those that the outputs show to be released already. If a source is
  /// made from those, they are kept, silent.
  void read_held_triggers(GateStart& start) const;

  /// The writes that remove what is not kept.
  Snapshot removals() const;

 private:
  void amend_held(const GateStart& start, std::size_t number, SavedBatch& batch) const;

  const Topology& topology_;
  const SnapshotStore& store_;
  Manifest saved_;
  Manifest wanted_;
  Redeployment redeployment_;
};

/// A source's partitions as they were saved.
std::vector<PartitionState> read_partitions(const SavedState& saved, const Manifest& manifest,
                                            const std::string& source);

}  // namespace tidegate
