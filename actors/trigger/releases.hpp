#pragma once

#include <map>
#include <string_view>
#include <utility>

#include "actors/trigger/held_batch.hpp"
#include "messages/released_answers.hpp"
#include "plan/topology.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {

/// By feature and shard.
using Releases = std::map<std::pair<std::size_t, std::size_t>, ReleasedAnswers>;

/// Adds those answers of a decided trigger that a record could still change.
void add_releases(const Topology& topology, const TriggerProgram& program, const HeldBatch& held,
                  std::uint32_t index, Releases& releases);

/// The same from the lines of decisions that an earlier run wrote after its last checkpoint.
Releases releases_of_lines(const Topology& topology, const Bytes& lines);

}  // namespace tidegate
