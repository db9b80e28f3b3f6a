#include "storage/aggregate/aggregator.hpp"

#include <algorithm>

#include "base/cells.hpp"
#include "storage/aggregate/totals.hpp"

namespace tidegate {

Summary::Summary(const std::vector<RowColumn>& layout) {
  columns.reserve(layout.size());
  for (const RowColumn& column : layout) columns.push_back(make_accumulator(column.use));
}

void Summary::add(EventTime time, std::string_view cells) {
  count_rows(1, time);
  for_each_cell(cells, [&](std::size_t column, const Value& cell) {
    if (columns[column]) columns[column]->add(cell);
  });
}

void Summary::keep(EventTime time, std::string_view cells) {
  count_rows(1, time);
  for_each_cell(cells, [&](std::size_t column, const Value& cell) { columns[column]->keep(cell); });
}

void Summary::merge(const Summary& other) {
  count_rows(other.rows, other.newest);
  for (std::size_t column = 0; column < columns.size(); ++column) {
    if (columns[column]) columns[column]->merge(*other.columns[column]);
  }
}

void Summary::pack(Packer& out) const {
  out.integer(rows).time(newest);
  for (const auto& column : columns) column->pack(out);
}

void Summary::unpack(Unpacker& in) {
  rows = in.integer();
  // This leaves room to count on.
  constexpr std::int64_t max_rows = std::int64_t{1} << 62U;
  if (rows < 0 || rows > max_rows)
    throw Failure("the state is damaged: folded rows have an impossible count");
  newest = in.event_time();
  for (const auto& column : columns) column->unpack(in, rows);
}

Aggregator::Aggregator(const FeaturePlan& feature, const std::vector<RowColumn>& layout) : layout_(&layout) {
  total_.columns.resize(layout.size());
  for (const Aggregate& aggregate : feature.aggregates) {
    Output& output = outputs_.emplace_back(Output{aggregate.function, nullptr});
    if (aggregate.field.empty()) continue;
    const auto column =
        static_cast<std::size_t>(std::ranges::find(layout, column_of(feature, aggregate)) - layout.begin());
    std::unique_ptr<Accumulator>& accumulator = total_.columns.at(column);
    if (!accumulator) {
      accumulator = make_accumulator(layout[column].use);
      inputs_.push_back({column, accumulator.get(), accumulator->totals()});
      needs_rows_ |= layout[column].use == ColumnUse::distinct;
    }
    output.accumulator = accumulator.get();
    output.totals = accumulator->totals();
  }
}

Summary Aggregator::make_summary() const {
  Summary summary;
  summary.columns.resize(layout_->size());
  for (const Input& input : inputs_)
    summary.columns[input.column] = make_accumulator((*layout_)[input.column].use);
  return summary;
}

void Aggregator::finish_any(const Output& output, Column& column, std::size_t row, Bytes& bytes) {
  column.set(row, output.accumulator->finish(output.function, spare_), bytes);
}

}  // namespace tidegate
