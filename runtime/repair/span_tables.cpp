#include "runtime/repair/span_tables.hpp"

#include <set>

#include "actors/source/source_schema.hpp"
#include "messages/outputs.hpp"
#include "messages/table_rows.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/tumble.hpp"

namespace tidegate {

LandedExport::LandedExport(const RepairScope& scope, const std::vector<ExportRecord>& records) {
  const SourceSchema schema(*scope.detached, scope.source);
  for (const Lander& lander : schema.landers()) blocks[lander.table()];
  if (blocks.empty()) return;
  for_each_chunk(records, [&](const Chunk& chunk) {
    const SourceBatch batch = schema.evaluate(schema.make_decoder().decode(chunk), 0);
    Selection rows;
    for (std::uint32_t row = 0; row < batch.size(); ++row) {
      if (!batch.flags[row].is_faulty) rows.push_back(row);
    }
    for (const Lander& lander : schema.landers())
      lander.append(batch, rows, /*is_export=*/true, blocks[lander.table()].emplace_back());
  });
}

std::uint64_t LandedExport::count_from(EventTime time) const {
  std::uint64_t count = 0;
  if (blocks.empty()) return count;
  for (const Bytes& block : blocks.begin()->second)
    for_each_table_row(block.view(), [&](const TableRow& row) { count += row.own_time >= time ? 1 : 0; });
  return count;
}

std::vector<std::string> changed_partitions(const RepairScope& scope, TimeSpan span,
                                            const std::vector<RevisedWindow>& windows,
                                            const LandedExport& landed) {
  constexpr std::size_t most_listed = 1000;
  const Plan& plan = scope.topology.plan;
  std::vector<std::string> names;
  for (std::size_t index = 0; index < plan.finalize.size(); ++index) {
    const FinalizePlan& table = *plan.finalize[index];
    std::set<EventTime> starts;
    for (const RevisedWindow& window : windows) {
      if (table.output == output::first_feature + scope.features[window.feature])
        starts.insert(
            table.partition.start(start_of_window_until(scope.feature(window.feature), window.end)));
    }
    if (const auto rows = landed.blocks.find(index); rows != landed.blocks.end()) {
      for (const Bytes& block : rows->second) {
        for_each_table_row(block.view(), [&](const TableRow& row) {
          if (row.is_record()) starts.insert(table.partition.start(row.time));
        });
      }
      for (EventTime next = table.partition.start(span.from); next < span.to && starts.size() < most_listed;
           next = table.partition.end(next))
        starts.insert(next);
    }
    for (const EventTime start : starts) names.push_back(table.name + '/' + table.partition.name(start));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace tidegate
