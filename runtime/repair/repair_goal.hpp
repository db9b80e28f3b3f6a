#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/repair/checks.hpp"
#include "runtime/repair/report.hpp"
#include "runtime/repair/request.hpp"

// In a cluster, each task repairs its own keys. The first task sets them all one goal after another, and they
// report back. Both go through the inboxes, so no crash leaves a step taken by only some.
namespace tidegate {

inline constexpr std::size_t coordinating_task = 0;

struct RepairGoal {
  enum class Kind : std::uint8_t { stage, check, swap, raise_watermarks, rollback, discard };
  std::uint64_t serial = 0;  ///< It grows with each goal of a slice.
  Kind kind = Kind::stage;
  RepairRequest request;  ///< The one that started the repair.
  TIDEGATE_FIELDS(serial, kind, request)
};

/// A task sends it when it has taken a goal's step, and again when it has finished the writes to its stores.
struct TaskRepairReport {
  std::uint64_t task = 0;
  std::uint64_t serial = 0;
  RepairReport report;
  std::vector<AggregateHazards> hazards;
  TIDEGATE_FIELDS(task, serial, report, hazards)
};

/// What a shuffle batch carries for repairs: either a goal or a report.
struct RepairNote {
  std::optional<RepairGoal> goal;
  std::optional<TaskRepairReport> report;
  TIDEGATE_FIELDS(goal, report)
};

}  // namespace tidegate
