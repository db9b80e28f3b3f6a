#include "storage/history/store_feed.hpp"

#include <absl/container/btree_set.h>

#include "base/keys.hpp"

namespace tidegate {

std::vector<ValueChange> changes_for_store(const RowBatch& batch, const Topology& topology,
                                           std::size_t number, const SourceProgress& progress,
                                           History& history) {
  const FeaturePlan& feature = topology.plan.features[number];
  const FeatureLayout& layout = topology.features[number];
  absl::btree_set<std::pair<std::string, EventTime>> moments;
  const auto add = [&](std::string_view key, EventTime time) {
    moments.emplace(key, time);
    moments.emplace(key, std::max(time, history.newest(hash_text(key), key).time));
  };
  batch.for_each([&](const RowView& row) {
    if (row.stamp.op != Op::truncate) return add(row.key, row.stamp.time);
    history.save([&](const RowView& known) {
      if (known.stamp.op != Op::truncate) add(known.key, row.stamp.time);
    });
  });

  std::vector<ValueChange> changes;
  Bytes value;
  for (const auto& [key, time] : moments) {
    const std::uint64_t hash = hash_text(key);
    // For a late row, what a window held at its time may be gone.
    const EventTime kept_from = progress.watermark(slice_of(key, layout.sliced)) - Duration{1};
    View view = view_at(feature, layout.shape == HistoryShape::latest ? time : std::max(time, kept_from));
    view.visible_by = EventTime::max();
    value.clear();
    const bool has_rows = history.read_json(number, hash, key, view, value).finite();
    const Stamp newest = history.newest(hash, key);
    changes.push_back({time,
                       key,
                       {},
                       std::string(has_rows ? value.view() : ""),
                       newest.time == time ? newest.revision : Number{}});
  }
  return changes;
}

}  // namespace tidegate
