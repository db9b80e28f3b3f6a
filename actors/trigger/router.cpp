#include "actors/trigger/router.hpp"

#include "actors/source/trigger_maker.hpp"
#include "base/failure.hpp"

namespace tidegate {

Router::Router(const Topology& topology, std::size_t shard)
    : topology_(topology), shard_(static_cast<std::uint32_t>(shard)) {
  for (std::size_t trigger = 0; trigger < topology.plan.triggers.size(); ++trigger) {
    triggers_.push_back({Ledger(topology, trigger, shard), DecisionWriter(topology.plan.triggers[trigger])});
  }
  status_.triggers.resize(triggers_.size());
  status_.needs.resize(topology.needs.size());
  counters_.needs.resize(topology.needs.size());
}

void Router::add(TriggerBatch batch, ArrivalTime now) {
  if (metrics_) metrics_->read(batch);
  const Credit credit = batch.credit;
  Ledger& ledger = triggers_[batch.trigger].ledger;
  start(ledger.add(std::move(batch)), credit, now);
}

void Router::start(HeldBatch& held, const Credit& credit, ArrivalTime now) {
  const std::size_t needs = topology_.plan.triggers[held.batch().trigger].needs.size();
  for (std::size_t need = 0; need < needs; ++need) ask_for(held, need, credit);
  for (std::size_t index = 0; index < held.size(); ++index) {
    if (held.slot(index).open == 0) decide({&held, index}, now);
  }
}

void Router::ask_for(HeldBatch& held, std::size_t need, const Credit& credit) {
  const TriggerBatch& batch = held.batch();
  const auto need_index = static_cast<std::uint32_t>(topology_.first_need[batch.trigger] + need);
  const std::size_t shards = topology_.options.shards;
  constexpr std::size_t unused = ~std::size_t{0};
  constexpr std::size_t few_shards = 16;
  absl::InlinedVector<std::size_t, few_shards> places(shards, unused);
  for (std::size_t index = 0; index < held.size(); ++index) {
    const Trigger& trigger = batch.triggers[index];
    const Lookup& lookup = held.lookup(index, need);
    if (held.answers(index)[need].status != Status::unmet) continue;
    if (trigger.expired || lookup.null_key) {
      if (metrics_) metrics_->answered(need_index, {});
      const Status keyless = lookup.unusable_key ? Status::partial : Status::missing;
      held.set_answer(index, need, {.status = trigger.expired ? Status::expired : keyless}, {});
      continue;
    }
    const std::size_t shard = shard_of(lookup.hash, shards);
    if (places[shard] == unused) {
      places[shard] = outbox_.asks.size();
      outbox_.asks.push_back(
          {shard, {need_index, shard_, batch.read_at, batch.partition, {}, {}, {}, credit}});
      AskBatch& fresh = outbox_.asks.back().batch;
      // A need on the trigger's own key stays in the shard.
      reserve_share(fresh.asks, fresh.bytes, shard == shard_ ? held.size() : 2 * held.size() / shards,
                    lookup.key.size);
    }
    AskBatch& asks = outbox_.asks[places[shard]].batch;
    asks.position = trigger.position;
    asks.asks.push_back({held.slot(index).ticket, lookup.hash, trigger.time,
                         append_short(asks.bytes, batch.bytes[lookup.key]),
                         append_short(asks.bytes, batch.bytes[lookup.match]),
                         lookup.reads_own_log ? trigger.position : Position{}});
    ++held.slot(index).unreplied;
    ++status_.needs[need_index].open;
  }
}

void Router::answer(const AnswerBatch& batch, ArrivalTime now) {
  constexpr std::size_t max_room = std::size_t{4} << 20U;
  for (const Answer& answer : batch.answers) {
    const std::size_t trigger = topology_.needs[answer.id.need].trigger;
    const Ledger::Entry entry = triggers_[trigger].ledger.find(answer.id.ticket, true);
    ensure(entry.batch != nullptr, "an answer came for a trigger that is not held");
    HeldBatch::Slot& slot = entry.batch->slot(entry.index);
    if (!answer.fetched) {
      NeedLoad& load = status_.needs[answer.id.need];
      if (answer.status != Status::unmet) --load.open;
      if (slot.keyed) {
        --load.watched;
      } else {
        --slot.unreplied;
      }
    }
    if (answer.status != Status::unmet) take(entry, answer, batch.bytes[answer.values], now);
    if (slot.open == 0) {
      Bytes& decisions = outbox_.decisions;
      const bool had_none = decisions.empty();
      decide(entry, now);
      if (!had_none || decisions.empty()) continue;
      // The batch's other answers are likely to end their triggers too.
      const auto left = static_cast<std::size_t>(&batch.answers.back() - &answer);
      decisions.room(std::min(left * decisions.size() * 9 / 8, max_room));
    } else if (!slot.keyed && slot.unreplied == 0) {
      hold(entry, now);
    }
  }
}

void Router::take(Ledger::Entry entry, const Answer& answer, std::string_view values, ArrivalTime now) {
  const Need& need = topology_.needs[answer.id.need];
  const std::size_t index = answer.id.need - topology_.first_need[need.trigger];
  // An answer that rests on no row by the need's own settings would be no better for a read.
  const bool rests_on_rows = answer.status == Status::missing || answer.as_of.finite();
  if (!need.reads_store || answer.fetched || !rests_on_rows) {
    if (values == "{}" && !answer.fetched) ++counters_.needs[answer.id.need].only_gated;
    if (metrics_) metrics_->answered(answer.id.need, now - entry.batch->batch().read_at);
    return entry.batch->set_answer(entry.index, index, answer, values);
  }
  const TriggerBatch& batch = entry.batch->batch();
  const HeldBatch::Slot& slot = entry.batch->slot(entry.index);
  entry.batch->set_fetching(entry.index, index);
  outbox_.store_reads.push_back({answer,
                                 std::string(batch.bytes[entry.batch->lookup(entry.index, index).key]),
                                 batch.triggers[entry.index].time + need.plan->shift,
                                 slot.keyed ? slot.deadline : deadline_from(batch, now)});
}

/// Call when no needed source has a backlog left: that is when the time starts.
ArrivalTime Router::deadline_from(const TriggerBatch& batch, ArrivalTime now) const {
  const bool from_reading =
      topology_.plan.triggers[batch.trigger].count_backlog || topology_.options.recorded;
  return (from_reading ? batch.read_at : now) + topology_.timeout(batch.trigger);
}

void Router::hold(Ledger::Entry entry, ArrivalTime now) {
  const auto answers = entry.batch->answers(entry.index);
  const auto waits = [](const Answer& answer) { return answer.status == Status::unmet && !answer.fetched; };
  const auto waiting = static_cast<std::uint32_t>(std::count_if(answers.begin(), answers.end(), waits));
  if (waiting == 0) return;
  const TriggerBatch& batch = entry.batch->batch();
  const Trigger& trigger = batch.triggers[entry.index];
  HeldBatch::Slot& slot = entry.batch->slot(entry.index);
  slot.keyed = true;
  auto& fresh = outbox_.holds.emplace_back();
  fresh.name = {batch.trigger, hash_text(batch.bytes[trigger.key])};
  fresh.hold = {slot.ticket, waiting};
  for (std::size_t need = 0; need < answers.size(); ++need) {
    if (!waits(answers[need])) continue;
    const Lookup& lookup = entry.batch->lookup(entry.index, need);
    const auto need_index = static_cast<std::uint32_t>(topology_.first_need[batch.trigger] + need);
    fresh.watches.push_back({{slot.ticket, need_index, shard_},
                             lookup.hash,
                             trigger.time,
                             batch.read_at,
                             std::string(batch.bytes[lookup.key]).append(batch.bytes[lookup.match]),
                             0,
                             static_cast<std::uint32_t>(batch.partition),
                             lookup.reads_own_log ? trigger.position : Position{}});
    ++status_.needs[need_index].watched;
  }
  slot.deadline = deadline_from(batch, now);
  if (slot.deadline != ArrivalTime::max())
    triggers_[batch.trigger].deadlines.emplace(slot.deadline, slot.ticket);
}

void Router::decide(Ledger::Entry entry, ArrivalTime now) {
  const TriggerBatch& batch = entry.batch->batch();
  if (paused_) {
    ready_.emplace_back(batch.trigger, entry.batch->slot(entry.index).ticket);
    return;
  }
  bool degraded = false;
  Counters::Outcomes* outcomes = counters_.needs.data() + topology_.first_need[batch.trigger];
  for (const Answer& answer : entry.batch->answers(entry.index)) {
    degraded |= answer.degraded();
    ++outcomes->statuses[static_cast<std::size_t>(answer.status)];
    ++outcomes++->waits[static_cast<std::size_t>(answer.wait)];
  }
  const bool diverts = degraded && topology_.plan.triggers[batch.trigger].divert_degraded;
  ++counters_.decisions;
  if (metrics_) metrics_->decided(batch.trigger, degraded, now);
  counters_.degraded += degraded ? 1 : 0;
  counters_.diverted += diverts ? 1 : 0;

  TriggerState& trigger_state = triggers_[batch.trigger];
  const Duration waited = topology_.options.backfill ? Duration{0} : now - batch.read_at;
  Bytes& out = diverts ? outbox_.diverted : outbox_.decisions;
  if ((diverts ? topology_.plan.outputs.diverted : topology_.plan.outputs.decisions)
          .starts_with(topic_prefix)) {
    // The record's key. Key text holds no tab.
    out.append(batch.bytes[batch.triggers[entry.index].key]);
    out.append('\t');
  }
  trigger_state.writer.write(*entry.batch, entry.index, degraded, waited, out);
  if (!topology_.plan.outputs.corrections.empty())
    add_releases(topology_, *entry.batch, entry.index, outbox_.releases);
  if (entry.batch->slot(entry.index).keyed) {
    if (metrics_) metrics_->released(batch.bytes[batch.triggers[entry.index].id]);
    outbox_.unholds.push_back({batch.trigger, hash_text(batch.bytes[batch.triggers[entry.index].key])});
  }
  trigger_state.ledger.release(entry);
  paused_ = out.size() >= Span::full_batch_bytes;
}

void Router::resume(ArrivalTime now) {
  for (paused_ = false; !paused_ && !ready_.empty(); ready_.pop_front()) {
    const auto [trigger, ticket] = ready_.front();
    decide(triggers_[trigger].ledger.find(ticket, true), now);
  }
}

void Router::tick(ArrivalTime now, const std::set<std::size_t>& postponed) {
  for (HeldBatch* held : std::exchange(restored_, {})) {
    triggers_[held->batch().trigger].ledger.find(held->slot(0).ticket, true);
    start(*held, nullptr, now);
  }
  for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
    TriggerState& trigger_state = triggers_[trigger];
    if (postponed.contains(trigger)) {
      trigger_state.postponed_until = now + std::chrono::milliseconds{100};
      continue;
    }
    for (; !trigger_state.deadlines.empty() && trigger_state.deadlines.top().first <= now;
         trigger_state.deadlines.pop()) {
      const std::uint64_t ticket = trigger_state.deadlines.top().second;
      const Ledger::Entry entry = trigger_state.ledger.find(ticket, false);
      if (entry.batch == nullptr) continue;
      const auto answers = entry.batch->answers(entry.index);
      for (std::size_t need = 0; need < answers.size(); ++need) {
        if (answers[need].status != Status::unmet) continue;
        outbox_.expiries.push_back(
            {shard_of(entry.batch->lookup(entry.index, need).hash, topology_.options.shards),
             {ticket, static_cast<std::uint32_t>(topology_.first_need[trigger] + need), shard_}});
      }
    }
  }
}

void Router::settle() {
  status_.held = 0;
  status_.decided = counters_.decisions;
  status_.next_deadline = ArrivalTime::max();
  for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
    TriggerState& trigger_state = triggers_[trigger];
    trigger_state.ledger.tidy();
    while (!trigger_state.deadlines.empty() &&
           trigger_state.ledger.find(trigger_state.deadlines.top().second, false).batch == nullptr) {
      trigger_state.deadlines.pop();
    }
    if (!trigger_state.deadlines.empty()) {
      status_.next_deadline = std::min(status_.next_deadline, std::max(trigger_state.deadlines.top().first,
                                                                       trigger_state.postponed_until));
    }
    status_.held += trigger_state.ledger.held();
    status_.triggers[trigger] = {trigger_state.ledger.held(), trigger_state.ledger.oldest()};
  }
}

void Router::save(Snapshot& snapshot) {
  for (TriggerState& trigger_state : triggers_) trigger_state.ledger.save(snapshot);
}

void Router::restore(std::size_t trigger, const std::vector<SavedBatch>& batches, ArrivalTime now) {
  FieldReader fields;
  TriggerMaker maker(topology_, trigger, fields);
  for (const SavedBatch& saved : batches) {
    if (saved.triggers.empty()) continue;
    TriggerBatch batch{trigger, saved.partition,
                       topology_.options.recorded ? std::min(saved.read_at, now) : now};
    for (const SavedTrigger& one : saved.triggers) {
      if (fields.read(one.event.view()) != nullptr)
        throw Failure("the state is damaged: a held trigger's event is not JSON");
      if (one.answers.answers.size() > topology_.plan.triggers[trigger].needs.size())
        throw Failure("the state is damaged: a held trigger has more answers than needs");
      maker.append({.time = one.time, .position = one.position, .expired = one.expired}, one.id,
                   maker.key(fields, one.id), one.event.view(), fields, batch);
    }
    HeldBatch& held = triggers_[trigger].ledger.add(std::move(batch));
    for (std::size_t index = 0; index < held.size(); ++index) {
      const AnswerBatch& known = saved.triggers[index].answers;
      for (std::size_t need = 0; need < known.answers.size(); ++need) {
        const Answer& answer = known.answers[need];
        if (answer.status != Status::unmet) held.set_answer(index, need, answer, known.bytes[answer.values]);
      }
    }
    restored_.push_back(&held);
  }
  settle();
}

}  // namespace tidegate
