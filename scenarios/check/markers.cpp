#include "scenarios/check/markers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/field_reader.hpp"
#include "plan/finalize_plan.hpp"
#include "runtime/finalize/marker_folder.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {
namespace {

/// Whether the folder's coverage lets the partition of this data file have a marker.
bool is_whole(const StoredFiles& files, const FinalizePlan& table, const std::string& name) {
  const auto found = files.find(fmt::format("{}/{}", table.folder, FolderCoverage::file));
  if (found == files.end()) return true;
  const auto path_of = [&](EventTime time) {
    return path_in_partition(table.folder, time, table.partition, partition_data_file);
  };
  // These paths sort as their times do.
  return std::ranges::none_of(FolderCoverage::parse(found->second.bytes.view(), found->first).missing_spans(),
                              [&](const TimeSpan& span) {
                                return (!span.from.finite() || path_of(span.from) <= name) &&
                                       (!span.to.finite() || name < path_of(span.to));
                              });
}

}  // namespace

EventTime finalized_through(const StoredFiles& files, const std::string& folder) {
  const auto found = files.find(fmt::format("{}/{}", folder, MarkerFolder::watermark_file));
  return found == files.end() ? EventTime::min()
                              : parse_watermark_file(found->second.bytes.view(), found->first);
}

std::size_t count_markers(const StoredFiles& files, const std::string& folder) {
  return static_cast<std::size_t>(std::ranges::count_if(files, [&](const auto& file) {
    return file.first.starts_with(folder + '/') && file.first.ends_with(MarkerFolder::success_file);
  }));
}

std::optional<std::string> find_early_marker(const Plan& plan, const StoredFiles& files) {
  FieldReader fields;
  const std::vector<FieldId> ids = fields.want_all({"partition", "position", "time"});
  const auto record_of = [&](std::string_view line) {
    fields.read(line);
    return std::array{fields[ids[0]], fields[ids[1]], fields[ids[2]]};
  };
  std::set<std::array<std::string_view, 3>> late;
  for_each_line(files, "late",
                [&](std::string_view line, WriteOrigin /*origin*/) { late.insert(record_of(line)); });

  std::optional<std::string> violation;
  for (const auto& table : plan.finalize) {
    if (!table->output || table->rules.strategy != Strategy::watermark || !table->column.empty()) continue;
    for (const auto& entry : files) {
      const std::string& name = entry.first;
      if (!is_partition_of(name, table->folder)) continue;
      const auto marker = files.find(name.substr(0, name.rfind('/') + 1).append(MarkerFolder::success_file));
      if (marker == files.end() && !is_whole(files, *table, name)) continue;
      if (marker == files.end()) return fmt::format("{} was never declared final", name);
      entry.second.for_each_line([&](std::string_view line, WriteOrigin origin) {
        if (origin.at > marker->second.writes.front().origin.at && !late.contains(record_of(line)))
          violation = fmt::format("{} was declared final before it got {}", name, line);
      });
    }
  }
  return violation;
}

}  // namespace tidegate
