// What a repair does between its user's steps.
#include "base/log.hpp"
#include "connectors/redis/stores.hpp"
#include "runtime/repair/slice_repair.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;

/// Between the steps of work that shares the driving thread.
constexpr Duration breath = 1ms;

}  // namespace

void SliceRepair::step() {
  const ArrivalTime now = host_.environment.clock.now();
  if (state() == RepairState::replaying && !replay_) resume_replay();
  if (replay_) {
    replay_->advance();
    if (replay_->done()) take_result();
  }
  if (!syncs_.empty() && now >= store_due_) write_store();
  // Checkpoints do the same, but there may be none.
  if (beside_.empty() || now < follow_due_) return;
  follow_due_ = now + 1s;
  host_.drain();
  follow();
}

ArrivalTime SliceRepair::next_step() const {
  const ArrivalTime soon = host_.environment.clock.now() + breath;
  if (state() == RepairState::replaying && !host_.has_threads) return soon;
  return syncs_.empty() ? ArrivalTime::max() : store_due_;
}

void SliceRepair::start_store_writes() {
  // A rollback may come before the swap's writes are through.
  lost_track_ |= !syncs_.empty();
  syncs_.clear();
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    if (host_.stores.writer(scope_.features[index]) == nullptr) continue;
    StoreSync& sync = syncs_.emplace_back(index, StoreSync(host_.topology, scope_.features[index])).second;
    for (const FeatureShard* shard : live_.feature_parts(index).shards)
      sync.add_keys(shard->slice(scope_.slice));
    for (std::size_t shard = 0; !beside_.empty() && shard < beside_[index].shards().size(); ++shard)
      sync.add_keys(*beside_[index].shards()[shard]);
    sync.mark_stale(std::exchange(held_back_[index], {}));
    if (lost_track_) sync.mark_all_stale();
  }
  lost_track_ = false;
  store_due_ = host_.environment.clock.now();
  record_.report.writing_store = !syncs_.empty();
  // A watermark record promises that the writes before it are in the store.
  live_.hold_watermark_records(!syncs_.empty());
}

/// With the gate at rest, since a value read earlier could overwrite a later one of the same version.
void SliceRepair::write_store() {
  host_.drain();
  follow();
  const std::size_t index = syncs_.front().first;
  StoreSync& sync = syncs_.front().second;
  const StoreSync::CurrentSlice current{
      [&](std::string_view key) -> History& { return live_.history_of(index, key); },
      live_.horizon(index, live_.watermark()), live_.watermark(),
      beside_.empty() ? nullptr : &beside_[index]};
  try {
    const StoreSync::Counts counts = sync.write_some(*host_.stores.writer(scope_.features[index]), current);
    record_.report.store_written += counts.differing;
    record_.report.store_kept += counts.kept;
    store_is_down_ = false;
  } catch (const RedisUnreachable& error) {
    if (!std::exchange(store_is_down_, true)) log_warning("a repair waits for its store: {}", error.what());
  }
  store_due_ = host_.environment.clock.now() + (store_is_down_ ? 2s : breath);
  if (sync.done()) syncs_.pop_front();
  if (!syncs_.empty()) return;
  record_.report.writing_store = false;
  live_.hold_watermark_records(false);
  commit();
  host_.feeder.repeat_progress(scope_.source);
}

void SliceRepair::stop(bool for_good) {
  if (for_good && is_isolated()) discard();
  replay_.reset();
  store_is_down_ = false;
  while (for_good && !syncs_.empty() && !store_is_down_) write_store();
  if (store_is_down_) log_warning("the repair of `{}` leaves its store unfinished", scope_.plan().name);
}

}  // namespace tidegate
