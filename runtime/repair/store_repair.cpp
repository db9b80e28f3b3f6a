#include "runtime/repair/store_repair.hpp"

#include "actors/feature/row_set_shard.hpp"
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

void StoreRepair::begin(const std::vector<SliceView>& standby) {
  const RepairScope& scope = live_.scope();
  // A rollback can come before the swap's writes are finished.
  all_stale_ |= is_writing();
  pending_.clear();
  for (std::size_t index = 0; index < scope.features.size(); ++index) {
    if (host_.stores.store_writer(scope.features[index]) == nullptr) continue;
    StoreSync& sync =
        pending_.emplace_back(PendingFeature{index, {scope.topology, scope.features[index]}}).sync;
    for (RowSetShard* shard : live_.parts(scope.rows_of(index)).shards)
      sync.add_keys(shard->store().slice(scope.slice));
    if (!standby.empty()) {
      for (const auto& shard : standby[scope.rows_of(index)].shards()) sync.add_keys(*shard);
    }
    sync.mark_stale(std::exchange(held_back_[index], {}));
    if (all_stale_) sync.mark_all_stale();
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
