#pragma once

#include <memory>

#include "formats/decision_encoder.hpp"

namespace tidegate {

/// Writes a trigger's decisions for an output that has a FlatTable. A record's line is its row: as text for
/// CSV, behind Confluent's header for a topic, and otherwise as a RowWriter gives it. A finalized folder gets
/// `json`'s lines, and makes its rows later. The topology must outlive the result.
std::unique_ptr<DecisionEncoder> make_flat_encoder(const Topology& topology, std::size_t trigger,
                                                   std::size_t output, std::unique_ptr<DecisionEncoder> json);

}  // namespace tidegate
