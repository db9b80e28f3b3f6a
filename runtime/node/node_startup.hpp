#pragma once

#include <memory>

#include "runtime/node/node.hpp"

namespace tidegate {

/// Opens the state, the outputs and the inputs, recovers from the last checkpoint, and wires up the parts of
/// a node. Throws a Failure, with nothing written, if the pipeline, an input or an output is refused.
std::unique_ptr<NodeParts> start_node(Plan plan, NodeOptions options, Environment environment,
                                      const StartClock& start_clock);

}  // namespace tidegate
