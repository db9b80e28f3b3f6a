#pragma once

#include "base/file_descriptor.hpp"
#include "connectors/kafka/topic_outputs.hpp"

namespace tidegate::kafka {

/// Takes a lock that tells other processes on this machine that the pipeline's topics have a writer, which
/// the brokers cannot show until the first record is written. The lock is held while the result is open.
/// Throws a Failure if the state is new and another process holds the lock.
FileDescriptor lock_topics_on_host(const Plan& plan, const OutputOptions& options);

}  // namespace tidegate::kafka
