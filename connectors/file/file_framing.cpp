#include "connectors/file/file_framing.hpp"

#include "base/log.hpp"
#include "formats/input_formats.hpp"

namespace tidegate {

Format format_of_file(const SourcePlan& source, const std::string& path) {
  return source.format.value_or(format_by_extension(path));
}

Framing framing_of_file(const SourcePlan& source, const ReadOptions& options, const std::string& path) {
  return {format_of_file(source, path), path, options.record_bytes, source,
          [](const std::string& warning) { log_warning("{}", warning); }};
}

}  // namespace tidegate
