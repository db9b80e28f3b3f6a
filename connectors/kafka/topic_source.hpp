#pragma once

#include "connectors/source_reader.hpp"

namespace tidegate::kafka {

/// Opens a source that reads a topic. Its first `discover` waits for the brokers, and no later call does.
/// Unless the source is followed, each partition ends at the end offset that it had at that first call.
std::unique_ptr<SourceReader> open_topic(const SourcePlan& source, ReadOptions options);

}  // namespace tidegate::kafka
