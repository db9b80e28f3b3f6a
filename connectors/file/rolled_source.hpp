#pragma once

#include <memory>

#include "connectors/source_reader.hpp"

namespace tidegate {

/// Opens a source with `rolled = true`, each of whose globs is one partition.
std::unique_ptr<SourceReader> open_rolled_files(const SourcePlan& source, ReadOptions options);

}  // namespace tidegate
