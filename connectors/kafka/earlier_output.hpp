#pragma once

#include "connectors/kafka/origin_header.hpp"
#include "connectors/kafka/tail_reader.hpp"

// Looks for what a pipeline has written to its output topics. Nothing here writes, or fences a producer.
namespace tidegate::kafka {

/// By output number, and empty for outputs that go elsewhere.
std::vector<std::string> topics_of_outputs(const Plan& plan);

/// Visits the pipeline's newest records in the topic of one output, some of them more than once. A cluster's
/// records, and those of earlier releases, have no stamp. It gives up on a topic whose partitions end in
/// many thousands of other records.
void visit_earlier_output(TailReader& tail_reader, const Plan& plan, std::size_t output,
                          const std::function<void(const std::optional<OriginHeader>&, bool is_open)>& visit);

/// An output topic that holds records of the pipeline, committed or about to be; empty if there is none.
std::string find_earlier_output(const Plan& plan);

}  // namespace tidegate::kafka
