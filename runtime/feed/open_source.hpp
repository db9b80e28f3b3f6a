#pragma once

#include "connectors/source_reader.hpp"

namespace tidegate {

/// The source's topic if it has one, or else its files.
std::unique_ptr<SourceReader> open_source(const SourcePlan& source, ReadOptions options);

}  // namespace tidegate
