#include "actors/trigger/router.hpp"

#include <absl/cleanup/cleanup.h>
#include <algorithm>

#include "actors/source/source_schema.hpp"
#include "base/cells.hpp"
#include "base/keys.hpp"

namespace tidegate {

Router::Router(const Topology& topology, std::size_t shard, DecisionObserver observe)
    : topology_(topology), shard_(static_cast<std::uint32_t>(shard)), observe_(std::move(observe)) {
  for (std::size_t trigger = 0; trigger < topology.plan.triggers.size(); ++trigger)
    triggers_.push_back(
        {Ledger(topology, trigger, shard), make_decision_encoder(Format::jsonl, topology, trigger)});
  status_.triggers.resize(triggers_.size());
  status_.needs.resize(topology.needs.size());
  counters_.needs.resize(topology.needs.size());
}

void Router::add(TriggerBatch batch, ArrivalTime now) {
  if (metrics_) metrics_->read(batch);
  const Credit credit = batch.credit;
  Ledger& ledger = triggers_[batch.trigger].ledger;
  start(ledger.add(std::move(batch)), /*is_fresh=*/true, credit, now);
}

void Router::start(HeldBatch& held, bool is_fresh, const Credit& credit, ArrivalTime now) {
  for (const LookupPlan& lookup : topology_.lookups[held.batch().trigger]) {
    if (is_fresh) {
      ask_for(held, lookup.needs, credit);
    } else {
      for (const std::uint32_t& need : lookup.needs) ask_for(held, {&need, 1}, credit);
    }
  }
  for (std::size_t index = 0; index < held.size(); ++index) {
    if (held.slot(index).open == 0) decide({&held, index}, now);
  }
  write_decisions(now);
}

void Router::ask_for(HeldBatch& held, std::span<const std::uint32_t> needs, const Credit& credit) {
  const TriggerBatch& batch = held.batch();
  const std::size_t first_need = topology_.first_need[batch.trigger];
  const LookupColumns& lookup = held.lookup(needs.front() - first_need);
  const Buffer<AnswerOutcome>& outcomes = held.answers()[needs.front() - first_need].outcomes;
  Selection asking(held.size());
  std::uint32_t* next = asking.data();
  bool reads_own_log = false;
  for (std::uint32_t index = 0, size = static_cast<std::uint32_t>(held.size()); index < size; ++index) {
    if (outcomes[index].status != Status::unmet) continue;
    if (const LookupColumns::Flags flags = lookup.flags[index]; !batch.expired[index] && !flags.null_key)
        [[likely]] {
      *next++ = index;
      reads_own_log |= flags.reads_own_log;
      held.slot(index).unreplied += static_cast<std::uint16_t>(needs.size());
      continue;
    }
    const Status keyless = lookup.flags[index].unusable_key ? Status::partial : Status::missing;
    for (const std::uint32_t need : needs) {
      if (metrics_) metrics_->answered(need, {});
      held.set_answer(index, need - first_need, Answer{{batch.expired[index] ? Status::expired : keyless}},
                      {});
    }
  }
  asking.resize(static_cast<std::size_t>(next - asking.data()));
  for (const std::uint32_t need : needs) status_.needs[need].open += static_cast<std::int64_t>(asking.size());

  const std::vector<Selection> shares = split_by_shard(lookup.hashes, asking, topology_.options.shards);
  for (std::size_t shard = 0; shard < shares.size(); ++shard) {
    const Selection& share = shares[shard];
    if (share.empty()) continue;
    AskBatch asks{
        {needs.begin(), needs.end()}, shard_, batch.read_at, batch.partition, batch.positions[share.back()]};
    asks.credit = credit;
    asks.tickets = held.tickets(share);
    asks.hashes = gather(lookup.hashes, share);
    asks.times = gather(batch.times, share);
    asks.keys = {batch.bytes, lookup.keys, share};
    if (!lookup.matches.empty()) asks.matches = {batch.bytes, lookup.matches, share};
    for (std::size_t row = 0; reads_own_log && row < share.size(); ++row) {
      const std::size_t index = share[row];
      if (!lookup.flags[index].reads_own_log) continue;
      if (asks.own_positions.empty()) asks.own_positions = {share.size(), {}};
      asks.own_positions[row] = batch.positions[index];
    }
    outbox_.asks.push_back({shard, std::move(asks)});
  }
}

inline Ledger::Entry Router::find_held(std::uint32_t need, std::uint64_t ticket) {
  const Ledger::Entry entry = triggers_[topology_.needs[need].trigger].ledger.find(ticket, true);
  ensure(entry.batch != nullptr, "an answer came for a trigger that is not held");
  return entry;
}

inline void Router::count_reply(Ledger::Entry entry, std::uint32_t need, AnswerOutcome outcome) {
  NeedLoad& load = status_.needs[need];
  if (outcome.status != Status::unmet) --load.open;
  if (HeldBatch::Slot& slot = entry.batch->slot(entry.index); slot.keyed) {
    --load.watched;
  } else {
    --slot.unreplied;
  }
}

inline void Router::advance(Ledger::Entry entry, ArrivalTime now) {
  const HeldBatch::Slot& slot = entry.batch->slot(entry.index);
  if (slot.open == 0) return decide(entry, now);
  if (!slot.keyed && slot.unreplied == 0) hold(entry, now);
}

bool Router::take_all(const Replies& replies, ArrivalTime now) {
  if (metrics_ || replies.tickets.empty()) return false;
  HeldBatch* const held = find_held(replies.need, replies.tickets[0]).batch;
  if (!held->take_first_replies(replies.need - topology_.first_need[held->batch().trigger], replies,
                                replied_))
    return false;
  status_.needs[replies.need].open -= std::ssize(replied_);
  for (const std::uint32_t index : replied_) advance({held, index}, now);
  return true;
}

void Router::reply(const ReplyBatch& batch, ArrivalTime now) {
  Bytes cells;
  for (const Replies& replies : batch.needs) replies_left_ += replies.tickets.size();
  for (const Replies& replies : batch.needs) {
    const auto& [need, tickets, answers] = replies;
    const absl::Cleanup count = [this, size = tickets.size()] { replies_left_ -= size; };
    const std::size_t number = need - topology_.first_need[topology_.needs[need].trigger];
    const bool has_store = topology_.plan.features[topology_.needs[need].plan->feature].store.has_value();
    prefetch_all(tickets, answers.outcomes, answers.as_of);
    answers.values.prefetch();
    if (!has_store && take_all(replies, now)) continue;
    for (std::size_t row = 0; row < tickets.size(); ++row) {
      const Ledger::Entry entry = find_held(need, tickets[row]);
      const AnswerOutcome outcome = answers.outcomes[row];
      count_reply(entry, need, outcome);
      if (outcome.status != Status::unmet && has_store) {
        cells.clear();
        Answer answer = answers.answer(row, cells);
        answer.id = {tickets[row], need, shard_};
        take(entry, answer, cells.view(), now);
      } else if (outcome.status != Status::unmet) {
        if (metrics_) metrics_->answered(need, now - entry.batch->batch().read_at);
        entry.batch->set_answer(entry.index, number, answers, row);
      }
      advance(entry, now);
    }
  }
  write_decisions(now);
}

void Router::answer(const AnswerBatch& batch, ArrivalTime now) {
  for (const Answer& answer : batch.answers) {
    const Ledger::Entry entry = find_held(answer.id.need, answer.id.ticket);
    if (!answer.fetched) count_reply(entry, answer.id.need, answer);
    if (answer.status != Status::unmet) take(entry, answer, batch.bytes[answer.values], now);
    advance(entry, now);
  }
  write_decisions(now);
}

void Router::take(Ledger::Entry entry, const Answer& answer, std::string_view cells, ArrivalTime now) {
  const Need& need = topology_.needs[answer.id.need];
  const std::size_t number = answer.id.need - topology_.first_need[need.trigger];
  HeldBatch& held = *entry.batch;
  const TriggerBatch& batch = held.batch();
  // An answer that rests on no row by the need's own settings would be no better for a read.
  const bool rests_on_rows = answer.status == Status::missing || answer.as_of.finite();
  if (!need.reads_store || answer.fetched || !rests_on_rows) {
    std::string_view rest = cells;
    if (topology_.plan.features[need.plan->feature].store && !answer.fetched &&
        take_cell(rest).value_or(Value{}).text == "{}")
      ++counters_.needs[answer.id.need].only_gated;
    if (metrics_) metrics_->answered(answer.id.need, now - batch.read_at);
    return held.set_answer(entry.index, number, answer, cells);
  }
  held.set_fetching(entry.index, number);
  outbox_.store_reads.push_back(
      {answer, std::string(batch.bytes[held.lookup(number).keys[entry.index]]),
       batch.times[entry.index] + need.plan->shift,
       held.slot(entry.index).keyed ? held.deadline(entry.index) : deadline_from(batch, now)});
}

/// Call when no needed source has a backlog left: that is when the time starts.
ArrivalTime Router::deadline_from(const TriggerBatch& batch, ArrivalTime now) const {
  const bool from_reading =
      topology_.plan.triggers[batch.trigger].count_backlog || topology_.options.recorded;
  return (from_reading ? batch.read_at : now) + topology_.timeout(batch.trigger);
}

void Router::hold(Ledger::Entry entry, ArrivalTime now) {
  HeldBatch& held = *entry.batch;
  const std::size_t index = entry.index;
  const auto waits = [index](const AnswerColumns& answers) {
    return answers.outcomes[index].status == Status::unmet && !answers.outcomes[index].fetched;
  };
  const auto waiting = static_cast<std::uint32_t>(std::ranges::count_if(held.answers(), waits));
  if (waiting == 0) return;

  const TriggerBatch& batch = held.batch();
  const std::uint64_t ticket = held.ticket(index);
  auto& fresh = outbox_.holds.emplace_back();
  fresh.name = {batch.trigger, hash_text(batch.key(index))};
  fresh.hold = {ticket, waiting};
  for (std::size_t number = 0; number < held.answers().size(); ++number) {
    if (!waits(held.answers()[number])) continue;
    const LookupColumns& lookup = held.lookup(number);
    const auto need = static_cast<std::uint32_t>(topology_.first_need[batch.trigger] + number);
    fresh.watches.push_back(
        {{ticket, need, shard_},
         lookup.hashes[index],
         batch.times[index],
         batch.read_at,
         std::string(batch.bytes[lookup.keys[index]]).append(batch.bytes[lookup.match(index)]),
         0,
         static_cast<std::uint32_t>(batch.partition),
         lookup.flags[index].reads_own_log ? batch.positions[index] : Position{}});
    ++status_.needs[need].watched;
  }
  const ArrivalTime deadline = deadline_from(batch, now);
  held.set_keyed(index, deadline);
  if (deadline != ArrivalTime::max()) triggers_[batch.trigger].deadlines.emplace(deadline, ticket);
}

inline void Router::decide(Ledger::Entry entry, ArrivalTime now) {
  if (deciding_ != entry.batch) write_decisions(now);
  deciding_ = entry.batch;
  decided_.push_back(static_cast<std::uint32_t>(entry.index));
  // The metrics name the need whose answer came last, which only holds until the next answer.
  if (metrics_ && entry.batch->slot(entry.index).keyed) metrics_->released(*entry.batch, entry.index);
}

void Router::write_decisions(ArrivalTime now) {
  if (deciding_ == nullptr) return;
  HeldBatch& held = *std::exchange(deciding_, nullptr);
  const TriggerBatch& batch = held.batch();

  const Duration waited = topology_.options.backfill ? Duration{0} : now - batch.read_at;
  const bool can_divert = topology_.plan.triggers[batch.trigger].divert_degraded;
  SelectionView rows = decided_;
  while (!rows.empty() && !paused_) {
    const auto is_diverted = [&](std::uint32_t row) { return can_divert && held.slot(row).degraded; };
    const bool diverts = is_diverted(rows.front());
    const SelectionView alike(rows.begin(), std::ranges::find(rows, !diverts, is_diverted));
    OutputBatch& out = diverts ? outbox_.diverted : outbox_.decisions;

    const std::size_t count = triggers_[batch.trigger].encoder->encode(
        {batch, held.answers(), alike, waited, wants_labels_, replies_left_}, out);
    if (observe_) observe_({batch, held.answers(), rows.first(count), waited});
    if (diverts) counters_.diverted += count;
    release(held, rows.first(count), now);
    rows = rows.subspan(count);
    paused_ = out.lines().size() >= Span::full_batch_bytes;
  }
  for (const std::uint32_t row : rows) ready_.emplace_back(batch.trigger, held.ticket(row));
  decided_.clear();
}

void Router::release(HeldBatch& held, SelectionView rows, ArrivalTime now) {
  const TriggerBatch& batch = held.batch();
  Counters::Outcomes* counts = counters_.needs.data() + topology_.first_need[batch.trigger];
  for (const AnswerColumns& answers : held.answers()) {
    // Counting runs of equal outcomes keeps each row from waiting for the last one's count.
    for (auto row = rows.begin(); row != rows.end();) {
      const AnswerOutcome outcome = answers.outcomes[*row];
      const auto end = std::find_if(row + 1, rows.end(), [&](std::uint32_t other) {
        return std::bit_cast<std::uint32_t>(answers.outcomes[other]) != std::bit_cast<std::uint32_t>(outcome);
      });
      const auto count = static_cast<std::uint64_t>(end - std::exchange(row, end));
      counts->statuses[static_cast<std::size_t>(outcome.status)] += count;
      counts->waits[static_cast<std::size_t>(outcome.wait)] += count;
    }
    ++counts;
  }
  counters_.decisions += rows.size();
  const bool corrects = !topology_.plan.outputs.corrections.empty();
  Ledger& ledger = triggers_[batch.trigger].ledger;
  for (const std::uint32_t row : rows) {
    const HeldBatch::Slot slot = held.slot(row);
    counters_.degraded += slot.degraded ? 1 : 0;
    if (metrics_) metrics_->decided(batch.trigger, slot.degraded, now);
    if (corrects) add_releases(topology_, held, row, outbox_.releases);
    if (slot.keyed) outbox_.unholds.push_back({batch.trigger, hash_text(batch.key(row))});
    ledger.release({&held, row});
  }
}

void Router::resume(ArrivalTime now) {
  for (paused_ = false; !paused_ && !ready_.empty(); ready_.pop_front()) {
    const auto [trigger, ticket] = ready_.front();
    const Ledger::Entry entry = triggers_[trigger].ledger.find(ticket, true);
    deciding_ = entry.batch;
    decided_.push_back(static_cast<std::uint32_t>(entry.index));
    write_decisions(now);
  }
}

void Router::tick(ArrivalTime now, const std::set<std::size_t>& postponed) {
  for (HeldBatch* held : std::exchange(restored_, {})) {
    triggers_[held->batch().trigger].ledger.find(held->ticket(0), true);
    start(*held, /*is_fresh=*/false, nullptr, now);
  }
  for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
    TriggerState& state = triggers_[trigger];
    if (postponed.contains(trigger)) {
      state.postponed_until = now + std::chrono::milliseconds{100};
      continue;
    }
    for (; !state.deadlines.empty() && state.deadlines.top().first <= now; state.deadlines.pop()) {
      const std::uint64_t ticket = state.deadlines.top().second;
      const auto [held, index] = state.ledger.find(ticket, false);
      if (held == nullptr) continue;
      for (std::size_t need = 0; need < held->answers().size(); ++need) {
        if (held->answers()[need].outcomes[index].status != Status::unmet) continue;
        outbox_.expiries.push_back(
            {shard_of(held->lookup(need).hashes[index], topology_.options.shards),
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
  if (batches.empty()) return;
  const std::vector<NeedPlan>& needs = topology_.plan.triggers[trigger].needs;
  KnownTriggerMaker maker(topology_, trigger);
  for (const SavedBatch& saved : batches) {
    if (saved.triggers.empty()) continue;
    std::vector<KnownTrigger> known;
    known.reserve(saved.triggers.size());
    for (const SavedTrigger& one : saved.triggers) {
      if (one.answers.size() > needs.size())
        throw Failure("the state is damaged: a held trigger has more answers than needs");
      known.push_back({one.time, one.position, one.expired, one.id, one.event.view()});
    }
    std::optional<TriggerBatch> batch = maker.make(saved.partition, known);
    if (!batch) throw Failure("the state is damaged: a held trigger's event is not JSON");
    batch->read_at = topology_.options.recorded ? std::min(saved.read_at, now) : now;
    HeldBatch& held = triggers_[trigger].ledger.add(std::move(*batch));
    for (std::size_t index = 0; index < held.size(); ++index) {
      for (std::size_t need = 0; need < saved.triggers[index].answers.size(); ++need) {
        const auto& [answer, json] = saved.triggers[index].answers[need];
        if (answer.status == Status::unmet) continue;
        if (!json.empty() && FieldReader().read(Bytes(R"({"":)" + json + '}').view()) != nullptr)
          throw Failure("the state is damaged: a held trigger's answer is not JSON");
        AnswerBatch typed;
        typed.add_json(answer, topology_.features[needs[need].feature], json);
        held.set_answer(index, need, typed.answers.front(), typed.bytes.view());
      }
    }
    restored_.push_back(&held);
  }
  settle();
}

}  // namespace tidegate
