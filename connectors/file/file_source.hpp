#pragma once

#include "connectors/source_reader.hpp"

namespace tidegate {

/// A source with `path`.
std::unique_ptr<SourceReader> open_files(const SourcePlan& source, ReadOptions options);

}  // namespace tidegate
