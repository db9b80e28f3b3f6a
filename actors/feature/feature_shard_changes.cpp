// How a feature's new rows lead to published values, corrections and notifications.
#include <fmt/core.h>
#include <algorithm>

#include "actors/answer/slice_extent.hpp"
#include "actors/feature/feature_shard.hpp"
#include "base/time_text.hpp"
#include "storage/history/partial_mark.hpp"
#include "storage/history/store_feed.hpp"

namespace tidegate {
namespace {

/// Marks the published totals that lack the records which their log has lost.
void mark_partial(const SourcePlan& source, const FeaturePlan& feature, const SourceProgress& progress,
                  std::vector<ValueChange>& changes) {
  if (feature.aggregates.empty()) return;
  // A `-U` has to repeat the values that were published, so their mark must not depend on the time.
  if (feature.publish->changelog == Changelog::retract && forgets(feature) && !feature.tumble) return;
  for (ValueChange& change : changes) {
    const LogExtent extent = slice_extent(source, progress, slice_of(change.key, !source.slice.empty()));
    const EventTime whole_from =
        change.time < source.history.until ? source.complete_from : extent.complete_from;
    if (view_at(feature, change.time).first >= whole_from) continue;
    for (std::string* values : {&change.before, &change.after}) {
      if (!values->empty() && !values->ends_with(partial_mark))
        values->replace(values->size() - 1, 1, partial_mark);
    }
  }
}

}  // namespace

EventTime FeatureShard::oldest_read(std::string_view key) const {
  // An answer with `upto` tells the rows of its own time apart.
  const EventTime corrected = corrector_ ? corrector_->oldest_read(key) - Duration{1} : EventTime::max();
  if (!publishes_at_once(plan_)) return feed_ ? std::min(corrected, feed_->horizon(key)) : corrected;
  // A store's values are read at the times of rows still to come.
  return std::min(corrected, progress_.watermark(slice_of(key, sliced_)) - Duration{1});
}

void FeatureShard::note_change(const RowView& row) {
  // The table stage sends old versions again, which changes nothing.
  const bool may_be_resent = row.stamp.foreign && topology_.features[feature_].has_table_stage;
  // In a cluster, a partition that appears may start behind a shard that has not heard of it yet.
  if (!may_be_resent && !topology_.options.task && feed_->rewrites_past(row)) {
    throw Failure(
        fmt::format("the feature `{}` was published to the end of its input, which has since gained a row of "
                    "{} that would change what was published. Publish an input that grows with `run`, from a "
                    "new state directory; or remove `publish` to go on with this one.",
                    plan_.name, format_time(row.stamp.time)));
  }
  feed_->note(row, store_.history());
}

void FeatureShard::notify_watches(const RowView& row) {
  for_each_notification(row, true, name_,
                        [&](std::string_view name) { watches_.notify(name, row.stamp.time); });
}

void FeatureShard::observe(const RowView& row, std::size_t partition) {
  if (feed_) note_change(row);
  if (corrector_) corrector_->note(row, partition);
  if (watches_.awaits_notifications()) notify_watches(row);
}

std::vector<ValueChange> FeatureShard::changes_at_once(const RowBatch& batch) {
  if (!publishes_at_once(plan_)) return {};
  std::vector<ValueChange> changes =
      changes_for_store(batch, topology_, feature_, progress_, store_.history());
  if (!isolated_.empty())
    std::erase_if(changes, [&](const ValueChange& change) {
      return isolated_.contains(slice_of(change.key, sliced_));
    });
  return changes;
}

void FeatureShard::finish_batch(const RowBatch& batch, std::vector<ValueChange> changes) {
  if (corrector_) corrector_->finish_batch(batch.horizon);
  if (!plan_.publish) return;
  if (feed_) changes = feed_->collect(progress_, store_.history());
  if (!changes.empty()) mark_partial(topology_.plan.sources[plan_.source], plan_, progress_, changes);
  std::ranges::move(std::exchange(revisions_, {}), std::back_inserter(changes));
  ChangeBatch published{std::move(changes), batch.progress, batch.credit};
  if (topology_.options.task) {
    for (const auto& [slice, time] : batch.progress->seen.slices()) seen_slices_.insert(slice);
    published.progress = std::make_shared<const Progress>(Progress{shard_, {}, watermarks_for_publisher()});
  }
  outbox_.changes.emplace_back(feature_, std::move(published));
}

Watermarks FeatureShard::watermarks_for_publisher() const {
  Watermarks all = progress_.watermarks();
  if (withheld_.empty()) return all;
  // The watermark that is common to all slices would speak for the withheld ones too.
  for (const std::string& slice : seen_slices_) all.advance(slice, all.common());
  Watermarks others;
  for (const auto& [slice, watermark] : all.slices()) {
    if (!withheld_.contains(slice)) others.advance(slice, all.of(slice));
  }
  return others;
}

void FeatureShard::withhold_watermark(const std::string& slice, bool withheld) {
  if (withheld) {
    withheld_.insert(slice);
  } else {
    withheld_.erase(slice);
  }
}

void FeatureShard::note_published(const std::string& slice) {
  if (feed_) feed_->note_collected(slice, progress_.watermark(slice));
}

void FeatureShard::isolate(const std::string& slice, bool isolated) {
  if (feed_) return feed_->hold(slice, isolated);
  if (isolated) {
    isolated_.insert(slice);
  } else {
    isolated_.erase(slice);
  }
}

void FeatureShard::prepare_replacement(const std::string& slice, const SliceReplacement& with,
                                       EventTime unpublished) {
  if (feed_) feed_->amend(slice, unpublished, store_.history(), *with.history, with.changed);
  if (!watches_.awaits_notifications()) return;
  for (const std::string& key : with.changed)
    with.history->visit_key(hash_text(key), key, [&](const RowView& row) { notify_watches(row); });
}

void FeatureShard::save(Snapshot& snapshot) {
  if (feed_) feed_->save(snapshot);
  if (corrector_) corrector_->save(snapshot);
}

void FeatureShard::restore(const SavedState& saved) {
  if (feed_) feed_->restore(saved);
}

void FeatureShard::observe_restored(const RowView& row) {
  if (feed_) feed_->note(row, store_.history());
}

}  // namespace tidegate
