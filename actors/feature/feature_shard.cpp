#include "actors/feature/feature_shard.hpp"

#include <algorithm>

#include "storage/history/store_feed.hpp"

namespace tidegate {
namespace {

[[gnu::always_inline]] inline NeedQuery query_at(const AskBatch& batch, std::uint32_t need, std::size_t ask) {
  return {{batch.tickets[ask], need, batch.router},
          batch.hashes[ask],
          batch.times[ask],
          batch.read_at,
          batch.keys[ask],
          batch.match(ask),
          static_cast<std::uint32_t>(batch.partition),
          batch.own_position(ask)};
}

}  // namespace

FeatureShard::FeatureShard(const Topology& topology, std::size_t feature, std::size_t shard, RowStore& store,
                           const SourceProgress& progress, FeatureOutbox& outbox)
    : topology_(topology),
      feature_(feature),
      shard_(shard),
      plan_(topology.plan.features[feature]),
      sliced_(topology.features[feature].sliced),
      store_(store),
      progress_(progress),
      outbox_(outbox),
      rules_(topology, feature, store, progress),
      watches_(rules_) {
  if (plan_.publish && !publishes_at_once(plan_)) feed_.emplace(topology, feature, shard);
  if (!topology.plan.outputs.corrections.empty())
    corrector_ = std::make_unique<Corrector>(topology, feature, shard, store, progress);
}

void FeatureShard::wake() {
  for (const Backlog::Part& part : std::exchange(deferred_asks_, {})) reply_or_keep(part);
  for (auto& [part, tries] : std::exchange(fetching_, {})) reply_or_fetch(std::move(part), tries);
  for (const auto& [id, otherwise] : std::exchange(deferred_watches_, {})) {
    const Watch* watch = watches_.find(id);
    if (watch != nullptr && wake_if_met(*watch, otherwise)) watches_.remove(id);
  }
  for (auto& [batch, need] : std::exchange(early_asks_, {})) ask(std::move(batch), need);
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

void FeatureShard::ask(std::shared_ptr<const AskBatch> batch, std::uint32_t need) {
  const auto& known = progress_.partitions();
  if (topology_.needs[need].own_stream &&
      (batch->partition >= known.size() || known[batch->partition].position < batch->position)) {
    early_asks_.emplace_back(std::move(batch), need);
    return;
  }
  Selection all = select_all(batch->size());
  reply_or_fetch({std::move(batch), need, std::move(all)}, 0);
}

void FeatureShard::reply_or_fetch(Backlog::Part part, std::size_t tries) {
  // Under pressure the kernel may drop a page again before it is read.
  constexpr std::size_t most_tries = 1000;
  // Behind a backlog the asks will wait anyway, and their keys' copies would be gone by then.
  if (store_.is_on_disk() && topology_.options.is_live && tries < most_tries &&
      progress_.backlog_through() > ArrivalTime::min()) {
    const AskBatch& batch = *part.batch;
    Selection ready;
    Selection fetching;
    for (const std::uint32_t ask : part.asks) {
      const NeedQuery query = query_at(batch, part.need, ask);
      const bool is_ready =
          store_.history().fetch(feature_, query.hash, query.key, rules_.complete_view(query));
      (is_ready ? ready : fetching).push_back(ask);
    }
    if (!fetching.empty()) fetching_.push_back({{part.batch, part.need, std::move(fetching)}, tries + 1});
    if (ready.empty()) return;
    part.asks = std::move(ready);
  }
  reply_or_keep(part);
}

bool FeatureShard::is_due(const NeedQuery& query, EventTime watermark, std::optional<Wait>& wait) {
  const bool behind = rules_.need(query).waits_out_backlog && progress_.backlog_through() < query.read_at;
  const bool starting_up = behind && progress_.backlog_through() == ArrivalTime::min();
  if (starting_up && watermark <= rules_.last_time(query)) return false;
  wait = rules_.met(query, watermark);
  if (!wait && behind) return false;
  if (!wait && rules_.is_lagging(query, watermark)) {
    wait = Wait::lagging;
  } else if (topology_.options.always_hold) {
    wait.reset();
  }
  return true;
}

bool FeatureShard::may_await_late_rows(const Backlog::Part& part) const {
  const AskBatch& batch = *part.batch;
  if (!topology_.needs[part.need].own_stream_via_trigger || batch.own_positions.empty()) return false;
  const std::uint32_t last =
      std::ranges::max(part.asks, {}, [&](std::uint32_t ask) { return batch.own_positions[ask]; });
  return rules_.awaits_late_rows(query_at(batch, part.need, last));
}

Buffer<FeatureShard::Due> FeatureShard::select_due(const Backlog::Part& part) {
  const AskBatch& batch = *part.batch;
  const Need& need = topology_.needs[part.need];
  if (need.awaits_notification()) {
    hashes_.clear();
    for (const std::uint32_t ask : part.asks) hashes_.push_back(batch.hashes[ask]);
    store_.prefetch_notifications(hashes_);
  }
  EventTime watermark = sliced_ ? EventTime::min() : progress_.watermark({});
  // In the usual case one comparison gives what `is_due` would: the triggers before this time are complete.
  const bool is_usual = need.until == Until::complete && !plan_.tumble && !topology_.options.always_hold &&
                        watermark.finite() && !may_await_late_rows(part);
  const EventTime complete_before = is_usual ? watermark - need.plan->shift : EventTime::min();

  struct Kept {
    EventTime last_time = EventTime::max();
    Selection asks;
  };
  std::map<std::string_view, Kept> kept;
  Kept* slice = nullptr;
  Selection early;  // The watermark has passed these, but a late row of their own log is still to come.
  Buffer<Due> due;
  due.reserve(part.asks.size());
  for (const std::uint32_t ask : part.asks) {
    if (batch.times[ask] < complete_before) {
      due.push_back({ask, Wait::complete, watermark});
      continue;
    }
    const NeedQuery query = query_at(batch, part.need, ask);
    if (sliced_) watermark = progress_.watermark(rules_.slice(query));
    if (std::optional<Wait> wait; is_due(query, watermark, wait)) {
      due.push_back({ask, wait, watermark});
      continue;
    }
    if (rules_.awaits_late_rows(query) && rules_.last_time(query) < watermark) {
      early.push_back(ask);
      continue;
    }
    if (sliced_ || slice == nullptr) slice = &kept[rules_.slice(query)];
    slice->asks.push_back(ask);
    // One that the watermark has passed in vain can only wait for the backlog to end.
    const EventTime last_time = rules_.last_time(query);
    if (last_time >= watermark) slice->last_time = std::min(slice->last_time, last_time);
  }
  for (auto& [name, left] : kept)
    backlog_.add(name, left.last_time, {part.batch, part.need, std::move(left.asks)});
  if (!early.empty()) {
    const Position first = batch.own_positions[std::ranges::min(
        early, {}, [&](std::uint32_t ask) { return batch.own_positions[ask]; })];
    backlog_.add(first, {part.batch, part.need, std::move(early)});
  }
  return due;
}

bool FeatureShard::reply_to_complete(const Backlog::Part& part) {
  const AskBatch& batch = *part.batch;
  const Need& need = topology_.needs[part.need];
  if (sliced_ || need.until != Until::complete || topology_.options.always_hold) return false;
  if (may_await_late_rows(part)) return false;
  const EventTime watermark = progress_.watermark({});
  if (watermark == EventTime::max() && !progress_.ended()) return false;
  const std::int64_t complete_before = (watermark - need.plan->shift).nanos;
  Selection complete(part.asks.size());
  Selection waiting(part.asks.size());
  std::uint32_t* next_complete = complete.data();
  std::uint32_t* next_waiting = waiting.data();
  std::int64_t earliest = EventTime::max().nanos;
  for (const std::uint32_t ask : part.asks) {
    const std::int64_t time = batch.times[ask].nanos;
    *(time < complete_before ? next_complete : next_waiting)++ = ask;
    earliest = std::min(earliest, time);
  }
  complete.resize(static_cast<std::size_t>(next_complete - complete.data()));
  waiting.resize(part.asks.size() - complete.size());
  const bool is_starting_up = need.waits_out_backlog && progress_.backlog_through() == ArrivalTime::min() &&
                              batch.read_at != ArrivalTime::min();
  if ((!waiting.empty() && !is_starting_up) || !rules_.is_plain(need, EventTime{earliest} + need.plan->shift))
    return false;

  if (!waiting.empty()) {
    const EventTime first =
        batch.times[std::ranges::min(waiting, {}, [&](std::uint32_t ask) { return batch.times[ask].nanos; })];
    backlog_.add({}, first + need.plan->shift, {part.batch, part.need, std::move(waiting)});
  }
  if (complete.empty()) return true;
  store_.history().prefetch(gather(batch.hashes, complete));
  Replies replies{part.need, gather(batch.tickets, complete),
                  AnswerColumns(topology_.features[feature_].width(), complete.size())};
  const std::size_t count =
      rules_.answer_all(need, batch, complete, replies.answers, Span::full_batch_bytes - outbox_.value_bytes);
  replies.tickets.resize(count);
  Selection deferred;
  for (const std::uint32_t ask : SelectionView(complete).subspan(count)) deferred.push_back(ask);
  if (!deferred.empty()) deferred_asks_.push_back({part.batch, part.need, std::move(deferred)});
  outbox_.value_bytes += replies.answers.values.bytes.size();
  outbox_.replies[batch.router].needs.push_back(std::move(replies));
  return true;
}

void FeatureShard::reply_or_keep(const Backlog::Part& part) {
  if (is_full()) return deferred_asks_.push_back(part);
  const AskBatch& batch = *part.batch;
  // A few asks that were left behind are not worth fetching their whole batch for.
  if (4 * part.asks.size() > batch.size()) {
    prefetch_all(batch.times, batch.hashes, batch.tickets);
    batch.keys.prefetch();
  }
  if (reply_to_complete(part)) return;
  const Buffer<Due> due = select_due(part);
  if (due.empty()) return;
  hashes_.clear();
  for (const Due& one : due) {
    if (one.wait) hashes_.push_back(batch.hashes[one.ask]);
  }
  store_.history().prefetch(hashes_);

  Replies replies{part.need, {}, AnswerColumns(topology_.features[feature_].width(), due.size())};
  replies.tickets.reserve(due.size());
  prefetch_all(replies.answers.as_of);
  replies.answers.values.prefetch();
  Selection deferred;
  for (const auto& [ask, wait, watermark] : due) {
    if (outbox_.value_bytes + replies.answers.values.bytes.size() >= Span::full_batch_bytes) {
      deferred.push_back(ask);
      continue;
    }
    if (wait)
      rules_.answer(query_at(batch, part.need, ask), *wait, watermark, replies.answers,
                    replies.tickets.size());
    replies.tickets.push_back(batch.tickets[ask]);
  }
  if (!deferred.empty()) deferred_asks_.push_back({part.batch, part.need, std::move(deferred)});
  outbox_.value_bytes += replies.answers.values.bytes.size();
  outbox_.replies[batch.router].needs.push_back(std::move(replies));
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

void FeatureShard::watch(std::span<Watch> watches) {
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

std::optional<TrialAnswer> FeatureShard::try_read(const TrialRound& round, const TrialRead& read,
                                                  const RowView* own, ArrivalTime read_at) {
  const NeedQuery query{{.need = static_cast<std::uint32_t>(read.need)},
                        hash_text(read.key),
                        round.time,
                        read_at,
                        read.key,
                        read.match};
  const Need& need = rules_.need(query);
  RowView row = own != nullptr ? *own : RowView{};
  // A row that belongs to another key still replaces the version that this one has.
  if (own != nullptr && own->key != query.key) {
    row = {own->stamp, query.hash, query.key, {}, own->identity};
    row.stamp.foreign = true;
    if (!topology_.features[feature_].has_table_stage) own = nullptr;
  }
  const EventTime watermark = progress_.watermark(rules_.slice(query));
  std::optional<Wait> wait = rules_.met(query, watermark);
  const bool is_own_notification = own != nullptr && !row.stamp.foreign && need.awaits_notification() &&
                                   need.plan->shift >= Duration{0} &&
                                   row.matches.find(query.match) != std::string_view::npos;
  if (is_own_notification) wait = Wait::ingested;
  if (!wait && rules_.is_lagging(query, watermark)) wait = Wait::lagging;
  if (!wait) wait = round.otherwise;
  if (!wait) return std::nullopt;
  Bytes cells;
  const Answer answer = rules_.answer_trial(query, *wait, own != nullptr ? &row : nullptr, cells);
  return TrialAnswer{read.number,
                     answer.status,
                     answer.wait,
                     answer.has_values,
                     answer.as_of,
                     answer.watermark,
                     std::string(cells[answer.values])};
}

}  // namespace tidegate
