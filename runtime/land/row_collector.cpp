#include "runtime/land/row_collector.hpp"

#include "messages/outputs.hpp"
#include "messages/table_rows.hpp"

namespace tidegate {

RowCollector::RowCollector(const Plan& plan, const FinalizePlan& table) : plan_(plan) {
  if (table.output) times_.emplace(plan, table, *table.output);
}

void RowCollector::take(const SharedOutput& records) {
  constexpr std::size_t full_block = std::size_t{256} << 10U;
  if (blocks_.empty() || blocks_.back().size() >= full_block) blocks_.emplace_back();
  Bytes& block = blocks_.back();
  const std::size_t before = block.size();
  if (!times_) block.append(records->lines());
  for (std::size_t record = 0; times_ && record < records->size(); ++record)
    add_line(*records, record, block);
  bytes_ += block.size() - before;
}

void RowCollector::add_line(const OutputBatch& records, std::size_t record, Bytes& block) {
  using Kind = OutputBatch::Kind;
  const OutputBatch::Label& label = records.label(record);
  const std::string_view slice = records.text(label.slice);
  if (label.kind == Kind::watermark)
    return label.has_slice ? published_.advance(slice, label.time) : published_.advance_all(label.time);
  if (!times_) return;
  const LineTimes::Place place = times_->place_of(records, record);
  TableRow row{.time = place.time,
               .own_time = place.own_time,
               .slice = place.slice.empty() ? slice : place.slice,
               .text = records.line(record)};
  // A feature's changes come in the order of their times within each slice, in every run.
  const std::string of_feature = records.output < output::first_feature ? "" : '/' + std::string(slice);
  if (label.kind >= Kind::revision) {
    row.kind = label.kind == Kind::revision ? TableRow::Kind::revision : TableRow::Kind::removal;
  } else if (of_feature.empty()) {
    row.origin = plan_.triggers[label.trigger].name;
    row.partition = label.partition;
    row.position = label.position.value;
  } else {
    row.origin = of_feature;
    row.position = label.time.nanos;
  }
  append_table_row(block, row);
}

std::vector<Bytes> RowCollector::take_blocks() {
  bytes_ = 0;
  std::erase_if(blocks_, [](const Bytes& block) { return block.empty(); });
  return std::exchange(blocks_, {});
}

}  // namespace tidegate
