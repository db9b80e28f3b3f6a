#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/memory_budget.hpp"
#include "plan/plan.hpp"

namespace tidegate {

struct MemoryRequest {
  std::optional<std::uint64_t> limit;  ///< By default half of the machine's, which is then only aimed at.
  std::string folder;                  ///< As for `ScratchFile`.
  std::size_t threads = 1;
  std::size_t tasks = 0;  ///< The most that a cluster's node may run.
  // For tests, as in `MemoryBudget::Options`.
  std::uint64_t history_bytes = 0;
  std::uint64_t held_bytes = 0;
};

/// Throws a UsageError if the limit is too small for the pipeline.
std::shared_ptr<MemoryBudget> make_budget(const Plan& plan, const MemoryRequest& request);

}  // namespace tidegate
