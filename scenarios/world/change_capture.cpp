#include "scenarios/world/change_capture.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <map>

#include "base/field_reader.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {

void capture_changes(const SourcePlan& source, std::vector<Log>& partitions) {
  std::vector<std::pair<std::size_t, LogEntry>> changes;
  for (std::size_t number = 0; number < partitions.size(); ++number) {
    Log others;
    for (LogEntry& entry : partitions[number]) {
      entry.time.finite() ? void(changes.emplace_back(number, std::move(entry)))
                          : others.push_back(std::move(entry));
    }
    partitions[number] = std::move(others);
  }
  std::ranges::stable_sort(changes, {}, [](const auto& change) { return change.second.time; });

  struct Row {
    std::string json;
    std::string slice;
    std::size_t partition = 0;
    ArrivalTime arrival;
  };
  std::map<std::string, Row> rows;
  FieldReader fields;
  const std::vector<FieldId> key_fields = fields.want_all(source.primary_key);
  // A pattern matches its own text.
  const std::string& table = source.debezium.tables.empty() ? source.name : source.debezium.tables.front();
  std::int64_t lsn = 0;
  for (auto& [number, entry] : changes) {
    const Bytes line(entry.line);
    fields.read(line.view());
    std::string key;
    for (const FieldId field : key_fields) key.append(fields[field]).push_back(',');
    const auto [found, is_new] = rows.try_emplace(key);
    Row& row = found->second;
    if (is_new || row.slice != entry.slice) row = {row.json, entry.slice, number, row.arrival};
    const std::string before = row.json;
    const bool deletes = entry.deletes && !before.empty();
    row.json = deletes ? "" : entry.line;
    entry.arrival = row.arrival = std::max(row.arrival, entry.arrival);
    const auto millis = std::chrono::floor<std::chrono::milliseconds>(Duration{entry.time.nanos}).count();
    entry.line = fmt::format(
        R"({{"before":{},"after":{},"source":{{"connector":"postgresql","table":{},"ts_ms":{},"lsn":{}}},"op":"{}"}})",
        before.empty() ? "null" : before, deletes ? "null" : row.json, json_string(table), millis, ++lsn,
        deletes          ? 'd'
        : before.empty() ? 'c'
                         : 'u');
    partitions[row.partition].push_back(std::move(entry));
  }
}

}  // namespace tidegate
