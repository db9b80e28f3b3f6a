#include "cli/check_inputs.hpp"

#include <algorithm>
#include <iterator>

#include "base/failure.hpp"
#include "connectors/file/parquet_files.hpp"
#include "connectors/file/path_patterns.hpp"
#include "formats/missing_field_detector.hpp"
#include "runtime/feed/open_source.hpp"

namespace tidegate::cli {

std::vector<std::string> whole_file_warnings(const Plan& plan) {
  const auto is_absent = [](const std::string& pattern) { return expand_pattern(pattern).empty(); };
  std::vector<std::string> warnings;
  for (const SourcePlan& source : plan.sources) {
    if (source.from) continue;
    // A local path that matches nothing has a warning of its own.
    if (!is_in_s3(source) && (std::ranges::any_of(source.paths, is_absent) || !starts_with_parquet(source)))
      continue;
    try {
      const auto input = open_source(source, {.record_bytes = plan.limits.record_bytes});
      const auto readers = input->discover();
      MissingFieldDetector detector(source);
      constexpr std::size_t first_bytes = std::size_t{64} << 10U;
      std::ranges::move(detector.look(readers.front()->read(first_bytes)), std::back_inserter(warnings));
      std::ranges::move(detector.report_missing(), std::back_inserter(warnings));
    } catch (const Failure& failure) {
      warnings.emplace_back(failure.what());
    }
  }
  return warnings;
}

}  // namespace tidegate::cli
