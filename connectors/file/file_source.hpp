#pragma once

#include "connectors/source_reader.hpp"

namespace tidegate {

/// Opens a source that reads files, pipes or standard input.
std::unique_ptr<SourceReader> open_files(const SourcePlan& source, ReadOptions options);

}  // namespace tidegate
