#pragma once

#include "connectors/kafka/origin_header.hpp"
#include "connectors/kafka/tail_reader.hpp"

// Looks for what a pipeline has written to its output topics. Nothing here writes, or fences a producer.
namespace tidegate::kafka {

/// The topic of each output, by output number. It is empty for an output that is not a topic.
std::vector<std::string> topics_of_outputs(const Plan& plan);

/// Visits the pipeline's newest records in the topic of one output, some of them more than once. Records of a
/// cluster or of an earlier release have no origin header. The search gives up if the partitions end in many
/// thousands of records from other writers.
void visit_earlier_output(TailReader& tail_reader, const Plan& plan, std::size_t output,
                          const std::function<void(const std::optional<OriginHeader>&, bool is_open)>& visit);

/// Returns an output topic with records of the pipeline, committed or in an open transaction; empty if there
/// is none.
std::string find_earlier_output(const Plan& plan);

}  // namespace tidegate::kafka
