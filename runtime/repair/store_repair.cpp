#include "runtime/repair/store_repair.hpp"

#include "base/log.hpp"
#include "connectors/redis/stores.hpp"
#include "storage/history/store_feed.hpp"

namespace tidegate {

void StoreRepair::note_held_back(std::size_t row_set, const PackedRows& rows) {
  const RepairScope& scope = live_.scope();
  for (std::size_t index = 0; index < scope.features.size(); ++index) {
    const FeaturePlan& feature = scope.feature(index);
    if (scope.rows_of(index) != row_set || !publishes_at_once(feature) || !forgets(feature)) continue;
    rows.for_each([&](const RowView& row) { held_back_[index].emplace(row.key); });
  }
}

bool StoreRepair::has_stores() const {
  return std::ranges::any_of(live_.scope().features, [&](std::size_t feature) {
    return host_.stores.store_writer(feature) != nullptr;
  });
}

void StoreRepair::begin(const std::vector<SliceView>& standby) {
  const RepairScope& scope = live_.scope();
  // A rollback can come before the swap's writes are finished.
  all_stale_ |= is_writing();
  pending_.clear();
  for (std::size_t index = 0; index < scope.features.size(); ++index) {
    if (host_.stores.store_writer(scope.features[index]) != nullptr)
      pending_.push_back({index, {scope.topology, scope.features[index]}});
  }
  if (pending_.empty()) return;
  const auto add_keys = [&](const std::vector<PackedRows>& rows) {
    for (PendingFeature& feature : pending_) {
      rows[scope.rows_of(feature.index)].for_each([&](const RowView& row) {
        if (row.stamp.op == Op::truncate || scope.topology.has_key(row.hash)) feature.sync.add_key_of(row);
      });
    }
  };
  add_keys(live_.with_copy([&](const std::vector<PackedRows>& rows) {
    add_keys(rows);
    for (std::size_t next = 0; !standby.empty() && next < pending_.size(); ++next) {
      for (const auto& shard : standby[scope.rows_of(pending_[next].index)].shards())
        pending_[next].sync.add_keys(*shard);
    }
  }));
}

void StoreRepair::catch_up() {
  for (PendingFeature& feature : pending_) {
    feature.sync.mark_stale(std::exchange(held_back_[feature.index], {}));
    if (all_stale_) feature.sync.mark_all_stale();
  }
  all_stale_ = false;
  due_ = host_.environment.clock.now();
}

StoreSync::Counts StoreRepair::write_batch(const std::vector<SliceView>& standby) {
  const std::size_t index = pending_.front().index;
  StoreSync& sync = pending_.front().sync;
  const std::size_t rows = live_.scope().rows_of(index);
  const StoreSync::CurrentSlice current{
      [&](std::string_view key) -> History& { return live_.history_of(rows, key); },
      live_.horizon(rows, live_.watermark()), live_.watermark(), standby.empty() ? nullptr : &standby[rows]};
  StoreSync::Counts counts;
  try {
    counts = sync.write_some(*host_.stores.store_writer(live_.scope().features[index]), current);
    is_unreachable_ = false;
  } catch (const RedisUnreachable& error) {
    if (!std::exchange(is_unreachable_, true)) log_warning("a repair waits for its store: {}", error.what());
  }
  constexpr Duration retry_interval = std::chrono::seconds{2};
  due_ = host_.environment.clock.now() + (is_unreachable_ ? retry_interval : repair_work_interval);
  if (sync.done()) pending_.pop_front();
  return counts;
}

}  // namespace tidegate
