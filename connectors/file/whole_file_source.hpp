#pragma once

#include <memory>

#include "connectors/file/whole_file.hpp"
#include "connectors/source_reader.hpp"

namespace tidegate {

/// Opens a source whose files are known by their paths alone, and never grow or rotate. Each is a partition
/// or, with `rolled`, each of the source's paths is one.
std::unique_ptr<SourceReader> open_whole_files(const SourcePlan& source, ReadOptions options,
                                               std::unique_ptr<FileStore> store);

}  // namespace tidegate
