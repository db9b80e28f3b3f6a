#pragma once

#include <optional>

#include "messages/snapshot.hpp"
#include "plan/topology.hpp"

// A state holds a part of its plan (see plan/saved_settings.hpp), so that `console --state` can read it
// without the pipeline file.
namespace tidegate {

struct SavedPlan {
  Plan plan;
  std::optional<std::size_t> task;  ///< Set if the state is the local copy of a cluster's task.
};

StreamWrite save_plan(const Topology& topology);
/// Returns nothing if the state holds no plan. Throws a Failure if it is damaged.
std::optional<SavedPlan> read_saved_plan(const SavedState& saved);

}  // namespace tidegate
