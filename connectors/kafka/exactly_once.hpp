#pragma once

#include "connectors/kafka/admission.hpp"

namespace tidegate::kafka {

/// Outputs whose records are committed in transactions, each with its checkpoint.
std::unique_ptr<TopicOutputs> open_exactly_once(const Plan& plan, const OutputOptions& options,
                                                Admission admission);

}  // namespace tidegate::kafka
