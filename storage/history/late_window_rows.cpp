#include "storage/history/late_window_rows.hpp"

namespace tidegate {
namespace {

void index_late_row(SpanIndex& index, const FeaturePlan& feature, ReadScope scope, const Version& row) {
  index.add({first_seen(row.stamp, scope), last_counted(feature, row.stamp.time)}, row.stamp.time,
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
  if (SpanIndex* index = indexes_.for_read(feature, view, aggregator.needs_rows() ? 0 : rows_.size(), fill)) {
    index->fold(view.last, aggregator);
    if (view.has_own_log()) fold_own_log(view, aggregator);
    return;
  }
  for_each([&](const Version& row) {
    if (row.stamp.time >= view.first && view.sees(row.stamp))
      aggregator.total().add(row.stamp.time, row.payload.view());
  });
}

/// Adds the rows that only the trigger's own log shows. They are the last before it, since within a partition
/// visible-from never goes back.
void LateWindowRows::fold_own_log(const View& view, Aggregator& aggregator) const {
  for (auto late = rows_.upper_bound({view.own_partition, view.own_position}); late != rows_.begin();) {
    const Version& row = (--late)->second;
    if (row.stamp.partition != view.own_partition || row.stamp.visible <= view.visible_by) return;
    if (row.stamp.time >= view.first && row.stamp.time <= view.last)
      aggregator.total().add(row.stamp.time, row.payload.view());
  }
}

}  // namespace tidegate
