#include "runtime/repair/store_repair.hpp"

#include "base/log.hpp"
#include "connectors/redis/stores.hpp"
#include "storage/history/store_feed.hpp"

namespace tidegate {

void StoreRepair::note_held_back(std::size_t index, const PackedRows& rows) {
  const FeaturePlan& feature = live_.scope().feature(index);
  if (!publishes_at_once(feature) || !forgets(feature)) return;
  rows.for_each([&](const RowView& row) { held_back_[index].emplace(row.key); });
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
    for (const FeatureShard* shard : live_.feature_parts(index).shards)
      sync.add_keys(shard->slice(scope.slice));
    if (!standby.empty()) {
      for (const auto& shard : standby[index].shards()) sync.add_keys(*shard);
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
  const StoreSync::CurrentSlice current{
      [&](std::string_view key) -> History& { return live_.history_of(index, key); },
      live_.horizon(index, live_.watermark()), live_.watermark(),
      standby.empty() ? nullptr : &standby[index]};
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
