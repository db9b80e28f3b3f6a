#include "storage/history/late_window_rows.hpp"

namespace tidegate {
namespace {

void index_late_row(SpanIndex& index, const FeaturePlan& feature, ReadScope scope, const Version& row) {
  index.add({first_seen(row.stamp, scope), last_counted(feature, row.stamp.time)}, row.stamp,
            row.payload.view());
}

}  // namespace

void LateWindowRows::add(const Stamp& stamp, std::string_view cells) {
  const auto late = rows_.emplace(std::pair(stamp.partition, stamp.position), Version{stamp, Payload(cells)});
  indexes_.for_each([&](SpanIndex& index, const FeaturePlan& feature, ReadScope scope) {
    index_late_row(index, feature, scope, late->second);
  });
}

void LateWindowRows::fold(const FeaturePlan& feature, const View& view, Aggregator& aggregator) {
  const auto fill = [&](SpanIndex& index, ReadScope scope) {
    for_each([&](const Version& row) { index_late_row(index, feature, scope, row); });
  };
  const auto add_row = [&](const Version& row) { aggregator.total().add(row.stamp, row.payload.view()); };
  // Only a read that takes all records can see late rows of its own time, which the index cannot tell apart.
  const bool visits_rows =
      aggregator.needs_rows() || (view.upto != Upto::instant && view.visible_by > view.last);
  if (SpanIndex* index =
          indexes_.for_read(feature, without_late_through(view), visits_rows ? 0 : rows_.size(), fill)) {
    index->fold(view.last, aggregator);
    return for_each_seen_early(view, add_row);
  }
  for_each([&](const Version& row) {
    if (row.stamp.time >= view.first && view.sees(row.stamp)) add_row(row);
  });
}

}  // namespace tidegate
