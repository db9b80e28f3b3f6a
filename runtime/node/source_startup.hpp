#pragma once

#include <memory>
#include <vector>

#include "runtime/checkpoint/recovery.hpp"
#include "runtime/feed/environment.hpp"
#include "runtime/node/node_options.hpp"

namespace tidegate {

struct StartedSource {
  std::unique_ptr<SourceReader> reader;
  /// By number. Null for a partition that another task reads. They refer to `reader`.
  std::vector<std::unique_ptr<PartitionReader>> partitions;
};

/// How a node reads this source, but for where it resumes.
ReadOptions read_options(const Topology& topology, std::size_t index, const NodeOptions& options);

/// Opens a source where its checkpoint left it, and gives `gate` a state for each partition that has appeared
/// since. `recovery` is null at a first start. Throws a Failure if an input is refused.
StartedSource start_source(const Topology& topology, std::size_t index, const NodeOptions& options,
                           const Environment& environment, const Recovery* recovery, GateStart& gate);

}  // namespace tidegate
