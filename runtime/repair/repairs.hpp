#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "messages/snapshot.hpp"
#include "runtime/repair/epoch.hpp"
#include "runtime/repair/host.hpp"
#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"

namespace tidegate {

class RepairRequestQueue;
class SliceRepair;

inline constexpr const char* no_repair_in_cluster =
    "this node is part of a cluster, and a repair needs the whole slice on one node; it cannot be done here";

/// A node's repairs, at most one for each slice. Only its driving thread uses this. A Failure from here is
/// the node's own, such as a checkpoint that cannot be written.
class Repairs {
 public:
  /// Make it before the gate gets its first message. `desk` and `saved` may be null.
  Repairs(RepairHost host, RepairRequestQueue* requests, const SavedState* saved);
  Repairs(const Repairs&) = delete;
  Repairs& operator=(const Repairs&) = delete;
  ~Repairs();

  /// A step that is not taken gives a report with a `refusal`.
  RepairReport handle(const RepairRequest& request);

  /// Answers the desk, and goes on with replays and stores.
  void step();
  ArrivalTime next_step() const;
  /// Before the last checkpoint. With `for_good`, no later run will publish what was held back.
  void stop(bool for_good);
  /// Whether changes of one of the source's slices are being held back.
  bool isolates(std::size_t source) const;
  /// At a cut.
  void save(Snapshot& snapshot);

 private:
  std::size_t source_of(const RepairRequest& request) const;
  static std::vector<KeyComparison> take_step(SliceRepair& repair, const RepairRequest& request);
  void start_epoch(const SavedState* saved);

  RepairHost host_;
  RepairRequestQueue* requests_;
  std::vector<std::vector<std::unique_ptr<SliceRepair>>> by_source_;
  std::optional<RepairEpoch> epoch_;  ///< Set if the state can be backed up.
  bool epoch_unsaved_ = true;
};

}  // namespace tidegate
