#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/checkpoint/participant.hpp"
#include "runtime/repair/epoch.hpp"
#include "runtime/repair/host.hpp"
#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"

namespace tidegate {

class RepairRequestQueue;
class SliceRepair;
class TaskRepairs;

/// A node's repairs, at most one for each slice. It routes requests to them, and saves their records and the
/// repair epoch. Only the node's driving thread uses it. A Failure that it throws is a failure of the node,
/// such as a checkpoint that cannot be written.
class Repairs final : public CheckpointParticipant {
 public:
  /// Create it before the gate gets its first message. `requests` and `saved` may be null.
  Repairs(RepairHost host, RepairRequestQueue* requests, const SavedState* saved);
  Repairs(const Repairs&) = delete;
  Repairs& operator=(const Repairs&) = delete;
  ~Repairs() override;

  /// Takes the requested step. If that is refused, the report's `refusal` says why.
  RepairReport handle(const RepairRequest& request);
  /// The same for this node's keys alone, which in a cluster are not all.
  RepairReport handle_here(const RepairRequest& request);
  /// Throws RepairRefused if the request names nothing that can be repaired.
  std::size_t source_of(const RepairRequest& request) const;
  /// Null if the slice has never been repaired here.
  SliceRepair* find(const RepairRequest& request) const;
  /// Null outside a cluster.
  TaskRepairs* of_task() const { return task_.get(); }

  /// Answers the queued requests, and does a bounded amount of each repair's replay and store writes.
  void step();
  /// When `step` must be called next.
  ArrivalTime next_step() const;
  /// Call before the last checkpoint. `for_good` says that no later run will publish what was held back.
  void stop(bool for_good);
  /// Whether the node is taking a turn in the middle of a step. Its slice may then be frozen.
  bool is_working() const { return is_working_; }
  /// Whether changes of one of the source's slices are being held back.
  bool isolates(std::size_t source) const;
  /// Adds what has changed to a checkpoint. Call it with the gate drained.
  void save(Snapshot& snapshot) override;

 private:
  static std::vector<KeyComparison> take_step(SliceRepair& repair, const RepairRequest& request);
  void run_beside(const std::function<void()>& work);
  void start_epoch(const SavedState* saved);

  RepairHost host_;
  RepairRequestQueue* requests_;
  std::vector<std::vector<std::unique_ptr<SliceRepair>>> by_source_;
  std::optional<RepairEpoch> epoch_;  ///< Set only for a state that can be backed up.
  bool is_stepping_ = false;
  bool is_working_ = false;
  bool epoch_unsaved_ = true;
  std::unique_ptr<TaskRepairs> task_;
};

}  // namespace tidegate
