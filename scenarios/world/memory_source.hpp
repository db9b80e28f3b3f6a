#pragma once

#include <memory>
#include <vector>

#include "messages/clock.hpp"
#include "runtime/connectors/source_reader.hpp"
#include "scenarios/world/logs.hpp"

namespace tidegate {

/// Reads logs as far as they have arrived by the clock. A partition ends after its last record if it is not
/// followed, or once `closed` is true. The references must outlive the readers.
std::unique_ptr<SourceReader> open_logs(const SourcePlan& source, const std::vector<Log>& logs,
                                        ReadOptions options, const Clock& clock, const bool& closed);

}  // namespace tidegate
