#include "config/read_paths.hpp"

#include <algorithm>
#include <string>

#include "connectors/file/path_patterns.hpp"

namespace tidegate {

void check_paths(const TableReader& table, const SourcePlan& source) {
  if (source.format == Format::parquet && (table.has("kafka") || std::ranges::count(source.paths, "-") > 0)) {
    table.add_error("format", "only files can be Parquet, since its index is at its end",
                    "name a file, a folder or a glob in `path`");
  }
  if (std::ranges::none_of(source.paths, is_s3_path)) return;
  if (!std::ranges::all_of(source.paths, is_s3_path)) {
    return table.add_error("path", "a source's paths are either all in S3, or all local",
                           "make a source of each kind");
  }
  for (const std::string& path : source.paths) {
    const std::size_t end = path.find('/', s3_scheme.size());
    const std::string bucket = path.substr(s3_scheme.size(), end - s3_scheme.size());
    // The path is not quoted, since some tools take a key and its secret there.
    if (bucket.empty() || bucket.find_first_of("*?[\\@: ") != std::string::npos) {
      table.add_error("path", "an S3 path starts with the plain name of a bucket",
                      R"(write it like "s3://bucket/events/*.parquet")");
    }
  }
}

}  // namespace tidegate
