#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "messages/snapshot.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Counts a state's swaps and rollbacks. Reading the log again cannot redo them, so a backup from before one
/// would serve old values. The count is therefore also copied to files beside the outputs, where a node that
/// starts from such a backup finds a greater count than its own.
struct RepairEpoch {
  /// A random id that a state shares with its backups. It is zero if an earlier version of tidegate wrote the
  /// state.
  std::uint64_t state_id = 0;
  std::uint64_t epoch = 0;
  TIDEGATE_FIELDS(state_id, epoch)

  static RepairEpoch read(const SavedState& saved);
  StreamWrite write() const;

  struct Copy {
    std::string file;
    std::uint64_t epoch = 0;
  };
  /// Finds the copy with the greatest epoch that this state or a backup of it has written. It looks beside
  /// the plan's outputs, beside the outputs that `saved` names, and beside the pipeline file.
  Copy newest_copy(const Plan& plan, const SavedState& saved) const;
  /// Call once a checkpoint holds this epoch. Throws a Failure if an output's folder cannot be written.
  void write_copies(const Plan& plan) const;
};

}  // namespace tidegate
