#pragma once

#include "actors/trigger/held_batch.hpp"

namespace tidegate {

/// Gives a trigger the answers that stand in the `features` of its decision. One that does not fit today's
/// pipeline is left out. The JSON must be valid, and a part of a Bytes.
void take_written_answers(std::string_view features, HeldBatch& held, std::size_t index);

}  // namespace tidegate
