#pragma once

#include <functional>
#include <string>
#include <vector>

#include "actors/output/change_merger.hpp"
#include "connectors/redis/store_writer.hpp"
#include "storage/history/slice_view.hpp"

namespace tidegate {

/// Compares a store with one slice of a published feature, a batch of keys at a time, and can write what
/// differs. It keeps nothing that a crash could lose, because the store itself shows what is left to do.
/// `count_some` and `write_some` throw RedisUnreachable, and can then be called again. One thread may use it
/// at a time.
class StoreSync {
 public:
  /// The slice that the store should match, as it is when a batch is handled.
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

  /// The topology must outlive this object.
  StoreSync(const Topology& topology, std::size_t feature);

  /// Adds the history's keys to those that will be compared.
  void add_keys(const History& history);
  void add_key_of(const RowView& row);
  /// These keys had rows that never reached the store, so a stored value of the right version may still be
  /// wrong.
  void mark_stale(TextSet keys) { stale_keys_ = std::move(keys); }
  /// After a crash, any key may have had such rows, or a write whose notification was lost.
  void mark_all_stale() { all_stale_ = true; }

  bool done() const { return keys_.empty(); }
  Counts count_some(StoreWriter& store, const CurrentSlice& current) { return step(store, current, false); }
  Counts write_some(StoreWriter& store, const CurrentSlice& current) { return step(store, current, true); }

 private:
  struct ExpectedValue {
    ValueChange value;  ///< Its time is minus infinity if the view has nothing to say of the key.
    bool exact = true;  ///< False if rows have left the window since the value was first stored.
  };

  ExpectedValue expected_value(const std::string& key, History& history, const CurrentSlice& current) const;
  Counts step(StoreWriter& store, const CurrentSlice& current, bool writes);

  std::size_t number_;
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
