#pragma once

#include "connectors/source_reader.hpp"

namespace tidegate::kafka {

/// A source with `kafka`. Its first `discover` waits for the brokers; after that nothing does. Unless it is
/// followed, each partition ends where it ended then.
std::unique_ptr<SourceReader> open_topic(const SourcePlan& source, ReadOptions options);

}  // namespace tidegate::kafka
