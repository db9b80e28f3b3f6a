#include "storage/history/key_timelines.hpp"

#include "base/cells.hpp"

namespace tidegate {
namespace {

void add_cell_to(Timeline& timeline, const FeaturePlan& feature, ReadScope scope, const Stamp& stamp,
                 const Value& cell) {
  const EventTime seen = first_seen(stamp, scope);
  timeline.add(seen > stamp.time ? LogPoint{seen} : LogPoint::of(stamp), last_counted(feature, stamp.time),
               cell);
}

Value nth_cell(std::string_view cells, std::size_t column) {
  const char* cursor = cells.data();
  for (; column > 0; --column) read_cell(cursor);
  return read_cell(cursor);
}

}  // namespace

Timeline* KeyTimelines::for_read(const Aggregator& aggregator, const View& view, const Rows& rows,
                                 std::size_t visited) {
  Index* const index =
      indexes_.for_read(aggregator.plan(), without_late_through(view), visited,
                        [&](Index& added, ReadScope scope) { fill(added, aggregator, scope, rows); });
  if (index == nullptr) return nullptr;
  index->timeline->seek(view.last_point());
  rows.late.for_each_seen_early(view, [&](const Version& row) {
    index->timeline->include(nth_cell(row.payload.view(), index->column));
  });
  return index->timeline.get();
}

void KeyTimelines::fill(Index& index, const Aggregator& aggregator, ReadScope scope, const Rows& rows) {
  const FeaturePlan& feature = aggregator.plan();
  const Aggregator::Input& input = aggregator.inputs().front();
  index = {make_timeline(input.plan.use), input.column};
  Timeline& timeline = *index.timeline;
  if (rows.folded != nullptr && !forgets(feature)) {
    rows.folded->columns[input.column]->for_each_value([&](const Value& cell) {
      timeline.add({}, EventTime::max(), cell);
      ++folded_values_;
    });
  }
  for (std::size_t row = rows.block.first(); row < rows.block.end(); ++row)
    add_cell_to(timeline, feature, scope, rows.block.stamp(row), rows.block.cell(row, input.column));
  rows.late.for_each([&](const Version& row) {
    add_cell_to(timeline, feature, scope, row.stamp, nth_cell(row.payload.view(), input.column));
  });
}

void KeyTimelines::add(const Stamp& stamp, std::string_view cells) {
  indexes_.for_each([&](Index& index, const FeaturePlan& feature, ReadScope scope) {
    add_cell_to(*index.timeline, feature, scope, stamp, nth_cell(cells, index.column));
  });
}

void KeyTimelines::note_dropped(std::size_t dropped, std::size_t left) {
  // The dropped rows have to pay for making it anew, which takes some reads that visit every row.
  constexpr std::size_t slack = 1024;
  dropped_ += dropped;
  if (dropped_ > folded_values_ + left + slack) *this = {};
}

}  // namespace tidegate
