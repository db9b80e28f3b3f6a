#pragma once

#include <functional>

#include "connectors/source_reader.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Reads a source to its end, one partition after the other.
void read_whole_source(const Plan& plan, std::size_t source,
                       const std::function<void(std::size_t partition, Chunk chunk)>& take);

}  // namespace tidegate
