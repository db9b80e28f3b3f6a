#pragma once

#include <memory>

#include "connectors/source_reader.hpp"

namespace tidegate::s3 {

/// Opens a source whose paths are all in S3.
std::unique_ptr<SourceReader> open_objects(const SourcePlan& source, ReadOptions options);

}  // namespace tidegate::s3
