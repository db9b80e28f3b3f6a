#include "actors/feature/feature_shard.hpp"

#include <fmt/core.h>

#include <numeric>

#include "actors/answer/slice_extent.hpp"
#include "base/failure.hpp"
#include "base/prefetch.hpp"
#include "base/time_text.hpp"
#include "storage/history/store_feed.hpp"

namespace tidegate {
namespace {

/// Whether an update says more than that rows were read.
bool is_news(const Progress& update, const Progress& known) {
  const auto state = [](const ReaderState& reader) {
    return std::tie(reader.read_through, reader.unreachable, reader.idle, reader.ended);
  };
  const auto& slices = update.watermarks.slices();
  return state(update.reader) != state(known.reader) ||
         update.watermarks.common() > known.watermarks.common() ||
         std::any_of(slices.begin(), slices.end(),
                     [&](const auto& slice) { return slice.second > known.watermarks.of(slice.first); });
}

/// Marks the published totals that lack the records which their log has lost.
void mark_partial(const SourcePlan& source, const FeaturePlan& feature, const SourceProgress& progress,
                  std::vector<ValueChange>& changes) {
  if (feature.aggregates.empty()) return;
  // A `-U` has to repeat the values that were published, so their mark must not depend on the time.
  if (feature.publish->changelog == Changelog::retract && forgets(feature) && !feature.tumble) return;
  for (ValueChange& change : changes) {
    const LogExtent extent = slice_extent(source, progress, slice_of(change.key, !source.slice.empty()));
    if (view_at(feature, change.time).first >= extent.complete_from) continue;
    for (std::string* values : {&change.before, &change.after}) {
      if (!values->empty() && !values->ends_with(partial_mark))
        values->replace(values->size() - 1, 1, partial_mark);
    }
  }
}

}  // namespace

FeatureShard::FeatureShard(const Topology& topology, std::size_t feature, std::size_t shard)
    : topology_(topology),
      feature_(feature),
      shard_(shard),
      plan_(topology.plan.features[feature]),
      progress_(topology.plan.sources[plan_.source]),
      store_(topology, feature, shard),
      rules_(topology, feature, store_, progress_),
      watches_(rules_) {
  outbox_.answers.resize(topology.options.shards);
  const SourcePlan& source = topology.plan.sources[plan_.source];
  if (source.changelog == Changelog::retract && !source.primary_key.empty())
    retractions_.emplace(topology.features[feature].sliced);
  if (plan_.publish && !publishes_at_once(plan_)) feed_.emplace(topology, feature, shard);
  if (!topology.plan.outputs.corrections.empty())
    corrector_ = std::make_unique<Corrector>(topology, feature, shard, store_, progress_);
  if (plan_.publish || corrector_)
    store_.keep_for_publishing([this](std::string_view key) { return oldest_read(key); });
}

/// Of the reads that are not a trigger's.
EventTime FeatureShard::oldest_read(std::string_view key) const {
  const EventTime corrected = corrector_ ? corrector_->oldest_read(key) : EventTime::max();
  if (!publishes_at_once(plan_)) return feed_ ? std::min(corrected, feed_->horizon(key)) : corrected;
  // A store's values are read at the times of rows still to come.
  return std::min(corrected,
                  progress_.watermark(slice_of(key, topology_.features[feature_].sliced)) - Duration{1});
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

void FeatureShard::warn_of_unpaired_retraction() {
  const std::optional<Stamp> lone = retractions_->find(progress_, store_.history());
  if (!lone) return;
  outbox_.warning = fmt::format(
      "source `{}`, partition {}, position {}: no +U follows this -U, and it has the time of the version "
      "that it "
      "names, so its row stays in `{}`. To remove the row, date the -U later, or send -D",
      topology_.plan.sources[plan_.source].name, lone->partition, lone->position.value, plan_.name);
}

bool FeatureShard::apply(const RowBatch& batch) {
  store_.set_horizon(batch.horizon);
  hashes_.clear();
  for (const Row& row : batch.rows) hashes_.push_back(row.hash);
  store_.prefetch_notifications(hashes_);
  store_.history().prefetch(hashes_);
  for (const Row& given : batch.rows) {
    const RowView row = batch.view(given);
    if (feed_) note_change(row);
    if (corrector_) corrector_->note(row, batch.progress->partition);
    if (retractions_) retractions_->note(row);
    store_.add(row);
    if (!watches_.awaits_notifications()) continue;
    for_each_notification(row, true, name_,
                          [&](std::string_view name) { watches_.notify(name, row.stamp.time); });
  }
  const auto& known = progress_.partitions();
  const std::size_t partition = batch.progress->partition;
  const bool is_new = partition >= known.size();
  progress_unsaved_ |= is_new || batch.progress->position > known[partition].position;
  const bool has_news =
      is_new || watches_.awaits_notifications() || is_news(*batch.progress, known[partition]);
  History& history = store_.history();
  history.finish_adding();
  std::vector<ValueChange> changes;
  if (publishes_at_once(plan_))
    changes = changes_for_store(batch, plan_, topology_.features[feature_], progress_, history);
  if (!isolated_.empty()) drop_isolated(changes);
  progress_.advance(*batch.progress);
  if (retractions_) warn_of_unpaired_retraction();
  if (corrector_) corrector_->finish_batch(batch.horizon);
  if (feed_) changes = feed_->collect(progress_, history);
  if (!changes.empty()) mark_partial(topology_.plan.sources[plan_.source], plan_, progress_, changes);
  if (plan_.publish) outbox_.changes = {shard_, std::move(changes), batch.progress, batch.credit};
  if (outbox_.changes && topology_.options.task) {
    outbox_.changes->progress =
        std::make_shared<const Progress>(Progress{shard_, {}, progress_.watermarks()});
  }
  store_.prune_if_due();
  return !early_asks_.empty() || (has_news && !(watches_.empty() && backlog_.empty()));
}

void FeatureShard::wake() {
  for (const Backlog::Part& part : std::exchange(deferred_asks_, {})) reply_or_keep(part);
  for (const auto& [id, otherwise] : std::exchange(deferred_watches_, {})) {
    const Watch* watch = watches_.find(id);
    if (watch != nullptr && wake_if_met(*watch, otherwise)) watches_.remove(id);
  }
  for (AskBatch& batch : std::exchange(early_asks_, {})) ask(std::move(batch));
  if (!backlog_.empty()) {
    for (const Backlog::Part& part : backlog_.take_ready(progress_)) reply_or_keep(part);
  }
  while (!overdue_.empty() && overdue_.begin()->first <= progress_.backlog_through())
    expire(overdue_.extract(overdue_.begin()).mapped());
  if (watches_.empty()) return;
  const std::vector<const Watch*> candidates = watches_.candidates(progress_);
  hashes_.clear();
  for (const Watch* watch : candidates) hashes_.push_back(watch->hash);
  store_.prefetch_notifications(hashes_);
  store_.history().prefetch(hashes_);
  for (std::size_t at = 0; at < candidates.size(); ++at) {
    if (at + prefetch_distance < candidates.size()) watches_.prefetch(*candidates[at + prefetch_distance]);
    if (wake_if_met(*candidates[at], std::nullopt)) watches_.remove(candidates[at]->id);
  }
}

void FeatureShard::ask(AskBatch batch) {
  batch.credit = nullptr;
  const auto& known = progress_.partitions();
  if (topology_.needs[batch.need].own_stream &&
      (batch.partition >= known.size() || known[batch.partition].position < batch.position)) {
    early_asks_.push_back(std::move(batch));
    return;
  }
  Backlog::Part all{nullptr, std::vector<std::uint32_t>(batch.asks.size())};
  std::iota(all.asks.begin(), all.asks.end(), 0);
  all.batch = std::make_shared<const AskBatch>(std::move(batch));
  reply_or_keep(all);
}

void FeatureShard::reply_or_keep(const Backlog::Part& part) {
  const AskBatch& batch = *part.batch;
  const bool sliced = topology_.features[feature_].sliced;
  const auto question_at = [&](std::uint32_t index) {
    const Ask& ask = batch.asks[index];
    return NeedQuery{{ask.ticket, batch.need, batch.router},
                     ask.hash,
                     ask.time,
                     batch.read_at,
                     batch.bytes[ask.key],
                     batch.bytes[ask.match],
                     static_cast<std::uint32_t>(batch.partition),
                     ask.own_position};
  };
  EventTime watermark = sliced ? EventTime::min() : progress_.watermark({});
  hashes_.clear();
  if (topology_.needs[batch.need].awaits_notification()) {
    for (const std::uint32_t index : part.asks) hashes_.push_back(batch.asks[index].hash);
    store_.prefetch_notifications(hashes_);
    hashes_.clear();
  }
  for (const std::uint32_t index : part.asks) {
    if (sliced || batch.asks[index].time < watermark) hashes_.push_back(batch.asks[index].hash);
  }
  store_.history().prefetch(hashes_);

  struct Kept {
    EventTime last_time = EventTime::max();
    std::vector<std::uint32_t> asks;
  };
  std::map<std::string_view, Kept> kept;
  if (AnswerBatch& out = outbox_.answers[batch.router]; out.answers.empty()) {
    constexpr std::size_t usual_values = 48;
    out.answers.reserve(hashes_.size());
    if (!hashes_.empty()) out.bytes.room(hashes_.size() * usual_values);
  }
  for (auto next = part.asks.begin(); next != part.asks.end(); ++next) {
    if (is_full()) {
      deferred_asks_.push_back({part.batch, {next, part.asks.end()}});
      break;
    }
    const std::uint32_t index = *next;
    const NeedQuery query = question_at(index);
    if (sliced) watermark = progress_.watermark(rules_.slice(query));
    if (reply(query, watermark)) continue;
    Kept& slice = kept[rules_.slice(query)];
    slice.asks.push_back(index);
    // One that the watermark has passed in vain can only wait for the backlog to end.
    const EventTime last_time = rules_.last_time(query);
    if (last_time >= watermark) slice.last_time = std::min(slice.last_time, last_time);
  }
  for (auto& [slice, left] : kept) backlog_.add(slice, left.last_time, {part.batch, std::move(left.asks)});
}

bool FeatureShard::reply(const NeedQuery& query, EventTime watermark) {
  const bool behind = rules_.need(query).waits_out_backlog && progress_.backlog_through() < query.read_at;
  const bool starting_up = behind && progress_.backlog_through() == ArrivalTime::min();
  if (starting_up && watermark <= rules_.last_time(query)) return false;
  std::optional<Wait> wait = rules_.met(query, watermark);
  if (!wait && behind) return false;
  if (!wait && rules_.is_lagging(query, watermark)) {
    wait = Wait::lagging;
  } else if (topology_.options.always_hold) {
    wait.reset();
  }
  AnswerBatch& out = outbox_.answers[query.id.router];
  out.answers.push_back(wait ? rules_.answer(query, *wait, watermark, out.bytes) : Answer{query.id});
  outbox_.value_bytes += out.answers.back().values.size;
  return true;
}

bool FeatureShard::wake_if_met(const Watch& watch, std::optional<Wait> otherwise) {
  const NeedQuery query = query_of(watch);
  const EventTime watermark = progress_.watermark(rules_.slice(query));
  std::optional<Wait> wait = rules_.met(query, watermark);
  if (!wait) wait = otherwise;
  if (!wait) return false;
  if (is_full()) {
    deferred_watches_.emplace_back(watch.id, otherwise);
    return false;
  }
  Wakeup& wakeup = outbox_.wakeups.emplace_back();
  wakeup.watcher = watch.watcher;
  wakeup.answer = rules_.answer(query, *wait, watermark, wakeup.bytes);
  outbox_.value_bytes += wakeup.bytes.size();
  return true;
}

void FeatureShard::watch(std::vector<Watch> watches) {
  hashes_.clear();
  for (const Watch& watch : watches) hashes_.push_back(watch.hash);
  store_.prefetch_notifications(hashes_);
  for (std::size_t at = 0; at < watches.size(); ++at) {
    if (at + prefetch_distance < watches.size()) watches_.prefetch(watches[at + prefetch_distance]);
    if (!wake_if_met(watches[at], std::nullopt)) watches_.add(std::move(watches[at]));
  }
}

void FeatureShard::expire(NeedId id) {
  const Watch* watch = watches_.find(id);
  if (watch == nullptr) return;
  // The brokers may be back after an outage, or this shard may have moved to another node.
  if (topology_.needs[id.need].waits_out_backlog && progress_.backlog_through() < watch->read_at) {
    overdue_.emplace(watch->read_at, id);
  } else if (wake_if_met(*watch, Wait::timeout)) {
    watches_.remove(id);
  }
}

void FeatureShard::compact(EventTime horizon) {
  store_.set_horizon(horizon);
  store_.compact();
}

void FeatureShard::save(Snapshot& snapshot, EventTime horizon) {
  store_.set_horizon(horizon);
  store_.prune_if_due();
  store_.save(snapshot);
  if (feed_) feed_->save(snapshot);
  if (corrector_) corrector_->save(snapshot);
  // At a checkpoint every shard of a gate has heard the same.
  if (shard_ != topology_.options.task.value_or(0) || !std::exchange(progress_unsaved_, false)) return;
  Bytes block;
  Packer out(block);
  progress_.pack(out);
  snapshot.push_back(replace_stream(stream::name(stream::progress, 0, plan_.name), std::move(block)));
}

void FeatureShard::restore(const SavedState& saved) {
  if (!feed_) return store_.restore(saved, nullptr);
  feed_->restore(saved);
  store_.restore(saved, [&](const RowView& row) { feed_->note(row, store_.history()); });
}

}  // namespace tidegate
