#include "actors/source/partition_landing.hpp"

#include "base/time_span.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {

PartitionLanding::PartitionLanding(const Topology& topology, const SourceSchema& schema,
                                   std::size_t partition)
    : topology_(topology), schema_(schema) {
  if (!schema.landers().empty() && schema.plan().format == Format::debezium)
    recent_.emplace(schema.plan().name, partition, topology.options.durable);
}

std::vector<OutputBatch> PartitionLanding::land(const SourceBatch& batch, SelectionView used,
                                                Position settled) {
  if (schema_.landers().empty()) return {};
  const TimeSpan range{topology_.options.from, topology_.options.to};
  Selection rows;
  rows.reserve(used.size());
  for (const std::uint32_t row : used) {
    if (batch.positions[row] <= settled) continue;
    if (recent_ &&
        recent_->is_repeat(batch, row, batch.text(key_column(batch, schema_.record_key()).texts[row]),
                           schema_.stated_revision(batch, row)))
      continue;
    if (range.contains(batch.times[row])) rows.push_back(row);
  }
  if (rows.empty()) return {};
  std::vector<OutputBatch> tables;
  tables.reserve(schema_.landers().size());
  for (const Lander& lander : schema_.landers()) {
    OutputBatch& landed = tables.emplace_back();
    landed.output = landed_output(topology_.plan, lander.table());
    lander.append(batch, rows, /*is_export=*/false, landed.open_line());
    landed.finish_line();
  }
  return tables;
}

void PartitionLanding::save(Snapshot& snapshot) {
  if (recent_) recent_->save(snapshot);
}

void PartitionLanding::restore(const SavedState& saved) {
  if (recent_) recent_->restore(saved);
}

}  // namespace tidegate
