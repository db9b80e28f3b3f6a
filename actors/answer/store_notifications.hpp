#pragma once

#include "storage/history/history.hpp"
#include "storage/history/skipped_writes.hpp"

// What notifications say about a feature whose values live in a store.
namespace tidegate {

/// The least time that the stored value has if it includes the write that was `notified`. A write
/// that may have been skipped keeps its exact time, which only a later span's value reaches.
inline EventTime time_in_store(EventTime notified, std::size_t feature, const Topology& topology,
                               History& history, std::uint64_t hash, std::string_view key) {
  const EventTime start = window_start(notified, span_of_skipped_writes(topology.plan.features[feature]));
  // Only a history of one row for each key keeps the earlier notifications of a span.
  if (start == notified || topology.features[feature].shape != HistoryShape::latest) return notified;
  Bytes unused;
  const View earlier{start, notified - Duration{1}, EventTime::max()};
  return history.read_json(feature, hash, key, earlier, unused).finite() ? notified : start;
}

/// Whether a run that reads no store has only been told that there is a value, and not what it is.
inline bool lacks_stored_values(const FeaturePlan& feature, const Value& values) {
  return has_stored_values(feature) && !feature.store->assumes_found && values.kind == ValueKind::json &&
         values.text == "{}";
}

}  // namespace tidegate
