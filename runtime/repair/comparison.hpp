#pragma once

#include "runtime/repair/report.hpp"
#include "storage/history/slice_view.hpp"

namespace tidegate {

/// Compares two histories of one feature, taking only what a read at `horizon` or later can see.
class HistoryComparison {
 public:
  /// The topology must outlive this object.
  HistoryComparison(const Topology& topology, std::size_t feature, EventTime horizon)
      : topology_(topology),
        number_(feature),
        feature_(topology.plan.features[feature]),
        layout_(topology.features[feature]),
        horizon_(horizon) {}

  /// Returns the key's present values in both histories.
  KeyComparison of_key(std::string_view key, History& live, History& other) const;

  /// Compares one shard, and adds the result to `report`.
  void add_shard(History& live, History& staged, FeatureReport& report);
  /// The keys in which `add_shard` has found a difference.
  const TextMap<KeyComparison>& differing() const { return differing_; }

 private:
  EventTime read(History& history, std::string_view key, EventTime at, std::string& values) const;
  bool goes_back(const Stamp& live, const Stamp& staged) const;

  const Topology& topology_;
  std::size_t number_;  ///< The feature's index in the plan.
  const FeaturePlan& feature_;
  const FeatureLayout& layout_;
  EventTime horizon_;
  TextMap<KeyComparison> differing_;
};

}  // namespace tidegate
