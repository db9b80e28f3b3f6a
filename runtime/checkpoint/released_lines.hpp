#pragma once

#include "actors/gate.hpp"
#include "connectors/output/disk.hpp"

namespace tidegate {

/// How far a file holds lines of one of tidegate's outputs.
struct LinesRead {
  std::uint64_t end = 0;
  /// What follows is no line of that output, and not what a crash or a power loss leaves of one either.
  bool is_foreign = false;
};

/// Tells `start` of the lines in `[from, to)`, which an earlier run wrote after its last checkpoint, so that
/// they are not released again. It stops at the first that it does not know.
LinesRead recover_released_lines(const Plan& plan, std::size_t output, const OutputFile& file,
                                 std::uint64_t from, std::uint64_t to, GateStart& start);
/// The same for decisions that are known only by their places.
void pass_over_decisions(const Plan& plan, const std::string& trigger, std::size_t partition, Position first,
                         Position end, GateStart& start);

/// Only finds how far the lines go, and records nothing.
LinesRead check_lines(const Plan& plan, std::size_t output, const OutputFile& file, std::uint64_t from,
                      std::uint64_t to);

}  // namespace tidegate
