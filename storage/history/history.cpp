#include "storage/history/history.hpp"

#include "messages/answers.hpp"
#include "storage/history/partial_mark.hpp"

namespace tidegate {

EventTime History::read_json(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                             Bytes& out) {
  const FeatureLayout& layout = topology_.features[feature];
  ColumnBatch values(layout.width(), 1);
  const ReadResult result = read(feature, hash, key, view, {values, 0});
  if (!result.newest.finite() && topology_.plan.features[feature].aggregates.empty()) return result.newest;
  append_values_json(out, layout, values, 0);
  if (result.partial) {
    out.truncate(out.size() - 1);
    out.append(partial_mark);
  }
  return result.newest;
}

ReadResult History::read_with(std::size_t feature, const RowView& row, const View& view, ReadTarget target) {
  const std::unique_ptr<History> copy = make_history(topology_, row_set_);
  const RowVisitor add_to_copy = [&](const RowView& known) { copy->add(known, {}); };
  visit_truncations(add_to_copy);
  visit_key(row.hash, row.key, add_to_copy);
  add_to_copy(row);
  copy->finish_adding();
  return copy->read(feature, row.hash, row.key, view, target);
}

std::unique_ptr<History> make_history(const Topology& topology, const RowSet& row_set) {
  if (row_set.layout.shape == HistoryShape::latest) return make_latest_history(topology, row_set);
  if (row_set.layout.shape == HistoryShape::window) return make_window_history(topology, row_set);
  return make_table_history(topology, row_set);
}

}  // namespace tidegate
