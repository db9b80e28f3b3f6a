#pragma once

#include <functional>
#include <string>
#include <vector>

#include "actors/output/change_merger.hpp"
#include "connectors/redis/store_writer.hpp"
#include "storage/history/slice_view.hpp"

namespace tidegate {

/// Holds a store against one slice of a published feature, some keys at a time. It keeps nothing that a
/// crash could lose: the store itself says what is left to do. Its steps throw RedisUnreachable, and may
/// then be tried again. One thread uses it at a time.
class StoreSync {
 public:
  /// The slice as it is at this step.
  struct CurrentSlice {
    std::function<History&(std::string_view key)> history;
    EventTime horizon;
    EventTime watermark;
    const SliceView* replaced = nullptr;  ///< The view that the store's values may have come from.
  };
  struct Counts {
    std::uint64_t differing = 0;
    std::uint64_t kept = 0;
  };

  /// The topology must outlive it.
  StoreSync(const Topology& topology, std::size_t feature);

  void add_keys(const History& history);
  /// These keys had rows that the store never heard of.
  void mark_stale(TextSet keys) { stale_keys_ = std::move(keys); }
  /// After a crash: any key may have had such rows, or a write whose notification was lost.
  void mark_all_stale() { all_stale_ = true; }

  bool done() const { return keys_.empty(); }
  Counts count_some(StoreWriter& store, const CurrentSlice& current) { return step(store, current, false); }
  Counts write_some(StoreWriter& store, const CurrentSlice& current) { return step(store, current, true); }

 private:
  struct ExpectedValue {
    ValueChange value;  ///< Its time is minus infinity if the view has nothing to say of the key.
    bool exact = true;  ///< Otherwise rows have left its window since the store was given it.
  };

  ExpectedValue expected_value(const std::string& key, History& history, const CurrentSlice& current) const;
  Counts step(StoreWriter& store, const CurrentSlice& current, bool writes);

  const FeaturePlan& feature_;
  HistoryShape shape_;
  ChangeMerger records_;
  std::vector<std::string> keys_;
  TextSet known_;
  TextSet stale_keys_;
  bool all_stale_ = false;
  EventTime truncated_;
};

}  // namespace tidegate
