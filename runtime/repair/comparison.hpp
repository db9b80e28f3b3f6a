#pragma once

#include "runtime/repair/report.hpp"
#include "storage/history/slice_view.hpp"

namespace tidegate {

/// Compares two histories of one feature by what a read from `horizon` on can see.
class HistoryComparison {
 public:
  /// The topology must outlive it.
  HistoryComparison(const Topology& topology, std::size_t feature, EventTime horizon)
      : topology_(topology),
        number_(feature),
        feature_(topology.plan.features[feature]),
        layout_(topology.features[feature]),
        horizon_(horizon) {}

  /// The key's present values.
  KeyComparison of_key(std::string_view key, History& live, History& other) const;

  /// Counts one shard into the report. `live_slice` is the part of `live` that the slice has.
  void add_shard(History& live, const History& live_slice, History& staged, FeatureReport& report);
  const TextSet& differing() const { return differing_; }

 private:
  EventTime read(History& history, std::string_view key, EventTime at, std::string& values) const;
  bool goes_back(const Stamp& live, const Stamp& staged) const;

  const Topology& topology_;
  std::size_t number_;  ///< The feature's.
  const FeaturePlan& feature_;
  const FeatureLayout& layout_;
  EventTime horizon_;
  TextSet differing_;
};

}  // namespace tidegate
