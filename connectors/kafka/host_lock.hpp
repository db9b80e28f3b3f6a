#pragma once

#include "base/file_descriptor.hpp"
#include "connectors/kafka/topic_outputs.hpp"

namespace tidegate::kafka {

/// Tells the other processes of this machine that the pipeline's topics are being written, for as long as the
/// result is kept. The brokers cannot, until there is a first record. Throws a Failure if the state is new
/// and another process has the claim.
FileDescriptor lock_topics_on_host(const Plan& plan, const OutputOptions& options);

}  // namespace tidegate::kafka
