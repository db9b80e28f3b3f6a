#pragma once

#include <memory>
#include <vector>

#include "actors/gate.hpp"
#include "runtime/feed/environment.hpp"
#include "storage/checkpoint/manifest.hpp"

// What only the beginning of a source has: its `history`, and the triggers that start at its present end.
namespace tidegate {

/// A source that has just been opened.
struct OpenedSource {
  const Topology& topology;
  std::size_t index;
  const ReadOptions& reading;
  std::vector<std::unique_ptr<PartitionReader>>& readers;  ///< Null for those that other tasks read.
};

/// Puts the history before each log that has not got past it. Throws a Failure if its files have changed
/// while they were being read.
void add_history(const OpenedSource& opened, std::vector<PartitionState>& states);

/// Notes where each partition ends, for the triggers with `start = "latest"` that `saved` does not know. That
/// is null at a first start. Call it before `add_history`.
void mark_latest_starts(const OpenedSource& opened, const Environment& environment, const Manifest* saved,
                        GateStart& gate);

}  // namespace tidegate
