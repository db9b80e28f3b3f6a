#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "messages/snapshot.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Counts a state's swaps and rollbacks. The log cannot bring one back, so the count is also left beside the
/// outputs, where a backup that was taken before it finds out what it lacks.
struct RepairEpoch {
  std::uint64_t state_id = 0;  ///< Shared by a state and its copies. Zero if an earlier version wrote it.
  std::uint64_t epoch = 0;
  TIDEGATE_FIELDS(state_id, epoch)

  static RepairEpoch read(const SavedState& saved);
  StreamWrite write() const;

  struct Copy {
    std::string file;
    std::uint64_t epoch = 0;
  };
  /// The greatest that this state or a copy of it has left, for today's outputs or for those of `saved`.
  Copy newest_copy(const Plan& plan, const SavedState& saved) const;
  /// Call once a checkpoint holds it. Throws a Failure if an output's folder cannot be written.
  void write_copies(const Plan& plan) const;
};

}  // namespace tidegate
