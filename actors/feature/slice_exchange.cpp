// What a feature shard does for a repair.
#include "actors/feature/feature_shard.hpp"

namespace tidegate {

void FeatureShard::isolate(const std::string& slice, bool isolated) {
  if (feed_) return feed_->hold(slice, isolated);
  if (isolated) {
    isolated_.insert(slice);
  } else {
    isolated_.erase(slice);
  }
}

void FeatureShard::drop_isolated(std::vector<ValueChange>& changes) const {
  const bool sliced = topology_.features[feature_].sliced;
  std::erase_if(changes,
                [&](const ValueChange& change) { return isolated_.contains(slice_of(change.key, sliced)); });
}

void FeatureShard::replace_slice(const std::string& slice, std::unique_ptr<History> with, EventTime horizon,
                                 EventTime unpublished) {
  if (feed_) feed_->amend(slice, unpublished, store_.history(), store_.slice(slice), *with);
  if (watches_.awaits_notifications()) {
    with->save([&](const RowView& row) {
      for_each_notification(row, true, name_,
                            [&](std::string_view name) { watches_.notify(name, row.stamp.time); });
    });
  }
  store_.replace_slice(slice, std::move(with), horizon);
}

}  // namespace tidegate
