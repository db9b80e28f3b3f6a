#include "scenarios/check/landed_rows.hpp"

#include <algorithm>
#include <set>

#include "base/field_reader.hpp"
#include "plan/plan.hpp"
#include "runtime/finalize/marker_folder.hpp"

namespace tidegate {
namespace {

std::optional<std::string> find_row_after_marker(const SourcePlan& source, const FinalizePlan& table,
                                                 const StoredFiles& files) {
  FieldReader fields;
  const std::vector<FieldId> ids =
      fields.want_all({"source", "partition", "position", "_partition", "_position"});
  std::set<std::pair<std::string_view, std::string_view>> late;
  for_each_line(files, "late", [&](std::string_view line, WriteOrigin /*origin*/) {
    if (fields.read(line) == nullptr && fields[ids[0]] == json_string(source.name))
      late.emplace(fields[ids[1]], fields[ids[2]]);
  });
  std::optional<std::string> violation;
  for (const auto& entry : files) {
    const std::string& name = entry.first;
    const auto marker = files.find(name.substr(0, name.rfind('/') + 1).append(MarkerFolder::success_file));
    if (!is_partition_of(name, table.folder) || marker == files.end()) continue;
    entry.second.for_each_line([&](std::string_view line, WriteOrigin origin) {
      fields.read(line);
      if (origin.at > marker->second.writes.front().origin.at && !fields[ids[4]].empty() &&
          !late.contains({fields[ids[3]], fields[ids[4]]}))
        violation = fmt::format("{} was declared final before it got {}", name, line);
    });
  }
  return violation;
}

}  // namespace

std::optional<std::string> compare_landed_rows(const Plan& plan, const FinalizePlan& table,
                                               const StoredFiles& written, const StoredFiles& backfill,
                                               const std::function<bool(std::string_view slice)>& is_exempt) {
  const SourcePlan& source = plan.sources[table.land.value_or(0)];
  FieldReader fields;
  const FieldId slice = fields.want(source.slice);
  const auto rows_of = [&](const StoredFiles& files) {
    std::vector<std::string_view> rows;
    for_each_line(files, table.folder, [&](std::string_view line, WriteOrigin /*origin*/) {
      ensure(fields.read(line) == nullptr, "a landed row is not JSON");
      if (!is_exempt(fields[slice])) rows.push_back(line);
    });
    std::ranges::sort(rows);
    return rows;
  };
  const std::vector<std::string_view> actual = rows_of(written);
  const std::vector<std::string_view> expected = rows_of(backfill);
  const auto [found, wanted] = std::ranges::mismatch(actual, expected);
  if (found != actual.end() && (wanted == expected.end() || *found < *wanted))
    return fmt::format("`{}` has {} once too often", table.name, *found);
  if (wanted != expected.end()) return fmt::format("`{}` lacks {}", table.name, *wanted);
  const bool is_promised = table.rules.strategy == Strategy::watermark && table.column.empty();
  return is_promised ? find_row_after_marker(source, table, written) : std::nullopt;
}

}  // namespace tidegate
