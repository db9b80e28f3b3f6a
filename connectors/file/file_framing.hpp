#pragma once

#include <string>

#include "connectors/source_reader.hpp"
#include "formats/framer.hpp"

namespace tidegate {

/// The source's `format`, or else the one that the file's extension stands for.
Format format_of_file(const SourcePlan& source, const std::string& path);
/// How to frame one of the source's files. Messages name it by its path, and warnings go to the log.
Framing framing_of_file(const SourcePlan& source, const ReadOptions& options, const std::string& path);

}  // namespace tidegate
