#pragma once

#include <optional>

#include "messages/snapshot.hpp"
#include "plan/topology.hpp"

// As much of a pipeline as it takes to read its state: no path, address, client setting or password.
namespace tidegate {

struct SavedPlan {
  Plan plan;
  std::optional<std::size_t> task;
};

StreamWrite save_plan(const Topology& topology);
std::optional<SavedPlan> read_saved_plan(const SavedState& saved);

}  // namespace tidegate
