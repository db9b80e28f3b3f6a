#include "actors/feature/row_set_shard.hpp"
#include "storage/history/row_eraser.hpp"

#include <fmt/core.h>
#include <algorithm>

namespace tidegate {
namespace {

/// Whether an update says more than that rows were read.
bool is_news(const Progress& update, const Progress& known) {
  const auto state = [](const ReaderState& reader) {
    return std::tie(reader.read_through, reader.held_through, reader.unreachable, reader.idle, reader.ended);
  };
  const auto& slices = update.watermarks.slices();
  return state(update.reader) != state(known.reader) ||
         update.watermarks.common() > known.watermarks.common() ||
         std::any_of(slices.begin(), slices.end(),
                     [&](const auto& slice) { return slice.second > known.watermarks.of(slice.first); });
}

bool has_complete_reads(const Topology& topology, const RowSet& rows) {
  return std::ranges::any_of(topology.needs, [&](const Need& need) {
    return involves_watermark(need.until) && std::ranges::count(rows.features, need.plan->feature) > 0;
  });
}

}  // namespace

RowSetShard::RowSetShard(const Topology& topology, std::size_t row_set, std::size_t shard,
                         FeatureOutbox& outbox)
    : topology_(topology),
      number_(row_set),
      shard_(shard),
      row_set_(topology.row_sets[row_set]),
      outbox_(outbox),
      progress_(topology.plan.sources[row_set_.source]),
      store_(topology, row_set, shard) {
  for (const std::size_t feature : row_set_.features)
    features_.emplace_back(topology, feature, shard, store_, progress_, outbox);
  const SourcePlan& source = topology.plan.sources[row_set_.source];
  if (source.changelog == Changelog::retract && !source.primary_key.empty())
    retractions_.emplace(row_set_.layout.sliced);
  // Which of several equal rows a retraction takes out is settled only behind the watermark.
  const bool follows_watermark = is_keyless_changelog(source) && has_complete_reads(topology, row_set_);
  if (!follows_watermark && std::ranges::none_of(features_, &FeatureShard::has_own_reads)) return;
  store_.keep_for_other_reads([this, follows_watermark](std::string_view key) {
    EventTime oldest = follows_watermark
                           ? progress_.watermark(slice_of(key, row_set_.layout.sliced)) - Duration{1}
                           : EventTime::max();
    for (const FeatureShard& feature : features_) oldest = std::min(oldest, feature.oldest_read(key));
    return oldest;
  });
}

void RowSetShard::add_rows(const RowBatch& batch) {
  store_.set_horizon(batch.horizon);
  store_.prefetch_notifications(batch.hashes());
  store_.history().prefetch(batch.hashes());
  absl::InlinedVector<FeatureShard*, 4> observers;
  for (FeatureShard& feature : features_) {
    if (feature.observes_rows()) observers.push_back(&feature);
  }
  if (observers.empty() && !retractions_) {
    store_.add_all(batch);
  } else {
    batch.for_each([&](const RowView& row) {
      for (FeatureShard* observer : observers) observer->observe(row, batch.progress->partition);
      if (retractions_) retractions_->note(row);
      store_.add(row);
    });
  }
  store_.history().finish_adding();
}

bool RowSetShard::apply(const RowBatch& sent) {
  const std::optional<RowBatch> rest = without_erased(topology_, sent);
  const RowBatch& batch = rest ? *rest : sent;
  add_rows(batch);
  const auto& known = progress_.partitions();
  const std::size_t partition = batch.progress->partition;
  const bool is_new = partition >= known.size();
  // In a source that is made from a trigger, needs wait for positions too, and rows come without moving them.
  const bool is_derived = topology_.plan.sources[row_set_.source].from.has_value();
  const bool has_moved = is_new || batch.progress->position > known[partition].position;
  const bool has_news = is_new || (is_derived && has_moved) || is_news(*batch.progress, known[partition]);
  progress_unsaved_ |= has_moved || (is_derived && (has_news || !batch.empty()));

  absl::InlinedVector<std::vector<ValueChange>, 1> changes;
  for (FeatureShard& feature : features_) changes.push_back(feature.changes_at_once(batch));
  progress_.advance(*batch.progress);
  if (retractions_) warn_of_unpaired_retraction();
  for (std::size_t member = 0; member < features_.size(); ++member)
    features_[member].finish_batch(batch, std::move(changes[member]));
  store_.prune_if_due();
  return std::ranges::any_of(features_,
                             [&](const FeatureShard& feature) { return feature.may_wake(has_news); });
}

void RowSetShard::warn_of_unpaired_retraction() {
  const std::optional<Stamp> unpaired = retractions_->find(progress_, store_.history());
  if (!unpaired) return;
  outbox_.warnings.push_back(fmt::format(
      "source `{}`, partition {}, position {}: no +U follows this -U, and it has the time of the "
      "version that it names, so its row stays in `{}`. To remove the row, date the -U later, or send -D",
      topology_.plan.sources[row_set_.source].name, unpaired->partition, unpaired->position.value,
      topology_.first_feature(row_set_).name));
}

void RowSetShard::replace_slice(const std::string& slice, SliceReplacement& with, EventTime horizon,
                                EventTime published) {
  for (FeatureShard& feature : features_) feature.prepare_replacement(slice, with, published);
  store_.replace_slice(slice, with, horizon);
}

void RowSetShard::save(Snapshot& snapshot, EventTime horizon, bool compacts) {
  store_.set_horizon(horizon);
  if (compacts) store_.compact();
  store_.prune_if_due();
  store_.save(snapshot);
  for (FeatureShard& feature : features_) feature.save(snapshot);
  // At a checkpoint every shard of a gate knows the same progress.
  if (shard_ != topology_.options.task.value_or(0) || !std::exchange(progress_unsaved_, false)) return;
  Bytes block;
  Packer out(block);
  progress_.pack(out);
  snapshot.push_back(replace_stream(stream::name(stream::progress, 0, row_set_.name), std::move(block)));
}

void RowSetShard::restore(const SavedState& saved) {
  for (FeatureShard& feature : features_) feature.restore(saved);
  RowVisitor observe;
  if (std::ranges::any_of(features_, &FeatureShard::observes_restored)) {
    observe = [&](const RowView& row) {
      for (FeatureShard& feature : features_) feature.observe_restored(row);
    };
  }
  store_.restore(saved, observe);
}

}  // namespace tidegate
