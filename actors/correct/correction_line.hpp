#pragma once

#include "messages/output_batch.hpp"
#include "messages/released_answers.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Appends the line that says that an answer would `now` read otherwise.
void write_correction(const Topology& topology, const ReleasedAnswer& was, const AnswerValue& now,
                      OutputBatch& out);

}  // namespace tidegate
