#include "actors/trigger/router.hpp"

#include <absl/cleanup/cleanup.h>
#include <algorithm>

#include "base/cells.hpp"
#include "base/keys.hpp"
#include "formats/flat/flat_encoder.hpp"
#include "plan/destinations.hpp"
#include "plan/flat_plan.hpp"
#include "storage/history/erased_values.hpp"

namespace tidegate {
namespace {

std::vector<std::pair<std::size_t, std::string>> list_rules(const Plan& plan) {
  std::vector<std::pair<std::size_t, std::string>> rules;
  for (std::size_t trigger = 0; trigger < plan.triggers.size(); ++trigger) {
    for (const Rule& rule : plan.triggers[trigger].rules) rules.emplace_back(trigger, rule.name);
  }
  return rules;
}

std::unique_ptr<DecisionEncoder> encoder_for(const Topology& topology, std::size_t trigger,
                                             std::size_t output) {
  std::unique_ptr<DecisionEncoder> json = make_json_encoder(topology, trigger);
  if (flat_table_of(topology.plan, output) == nullptr) return json;
  return make_flat_encoder(topology, trigger, output, std::move(json));
}

}  // namespace

Router::Router(const Topology& topology, std::size_t shard, DecisionObserver observe)
    : topology_(topology),
      shard_(static_cast<std::uint32_t>(shard)),
      observe_(std::move(observe)),
      flaws_(topology),
      counted_rules_(list_rules(topology.plan)) {
  for (std::size_t trigger = 0; trigger < topology.plan.triggers.size(); ++trigger) {
    triggers_.push_back({{Ledger(topology, trigger, shard), trigger},
                         {encoder_for(topology, trigger, output::decisions),
                          encoder_for(topology, trigger, output::diverted)},
                         std::make_unique<Decider>(topology, trigger)});
    queues_.push_back(&triggers_.back().queue);
    start_parking(trigger, triggers_.back());
  }
  for (const Need& need : topology.needs) queue_of_.push_back(queues_[need.trigger]);
  for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
    for (const DeferredNeed& deferred : triggers_[trigger].decider->program().deferred) {
      const std::size_t need = topology.first_need[trigger] + deferred.need;
      lookup_queues_.push_back({Ledger(topology, topology.needs[need]),
                                trigger,
                                {},
                                {},
                                std::make_unique<DeferredLookups>(topology, deferred)});
      queues_.push_back(queue_of_[need] = &lookup_queues_.back());
    }
  }
  status_.triggers.resize(triggers_.size());
  status_.needs.resize(topology.needs.size());
  counters_.needs.resize(topology.needs.size());
}

void Router::add(TriggerBatch batch, ArrivalTime now) {
  if (metrics_) metrics_->read(batch);
  const Credit credit = batch.credit;
  HeldBatch& held = admit(std::move(batch));
  if (!park_if_full(held, now)) start(held, /*is_fresh=*/true, credit, now);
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
  if (!triggers_[held.batch().trigger].decider->program().deferred.empty())
    start_lookups(held, select_all(held.size()), now);
  conclude(now);
}

void Router::start_lookups(HeldBatch& held, SelectionView rows, ArrivalTime now) {
  for (const DeferredNeed& deferred : triggers_[held.batch().trigger].decider->program().deferred) {
    const auto need = static_cast<std::uint32_t>(held.first_need() + deferred.need);
    Queue& queue = *queue_of_[need];
    DeferredLookups::Started started = queue.deferred->start(held, rows, now);
    for (const auto& [index, flaw] : started.flaws) flaws_.report(held.batch(), index, flaw, outbox_.rejects);
    for (const std::uint32_t index : started.answered) {
      if (metrics_) metrics_->answered(need, now - held.batch().read_at);
      if (held.slot(index).open == 0) decide({&held, index}, now);
    }
    if (!started.parents.empty())
      ask_for(queue.ledger.add(std::move(started.lookups), std::move(started.parents)), {&need, 1}, nullptr);
  }
}

void Router::conclude(ArrivalTime now) {
  // An ask goes by the position of its last trigger, so the rows have to be in order.
  std::ranges::sort(advanced_, {}, &Ledger::Entry::place);
  Selection rows;
  for (auto entry = advanced_.begin(); entry != advanced_.end(); ++entry) {
    if (rows.empty() || rows.back() != entry->index) rows.push_back(static_cast<std::uint32_t>(entry->index));
    if (entry + 1 != advanced_.end() && entry[1].batch == entry->batch) continue;
    start_lookups(*entry->batch, rows, now);
    rows.clear();
  }
  advanced_.clear();
  if (!parking_.empty()) park_waiting(now);
  write_decisions(now);
}

void Router::ask_for(HeldBatch& held, std::span<const std::uint32_t> needs, const Credit& credit) {
  const TriggerBatch& batch = held.batch();
  const std::size_t first_need = held.first_need();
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
  const Ledger::Entry entry = queue_of_[need]->ledger.find(ticket, true);
  ensure(entry.batch != nullptr, "an answer came for a trigger that is not held");
  return entry;
}

inline void Router::advance(Ledger::Entry entry, ArrivalTime now) {
  const HeldBatch::Slot& slot = entry.batch->slot(entry.index);
  if (slot.open == 0) return entry.batch->holds_lookups() ? finish_lookup(entry, now) : decide(entry, now);
  if (!slot.keyed && slot.unreplied == 0)
    should_park(entry, now) ? parking_.push_back(entry) : hold(entry, now);
  if (entry.batch->has_chains()) advanced_.push_back(entry);
}

void Router::finish_lookup(Ledger::Entry entry, ArrivalTime now) {
  const HeldBatch& lookups = *entry.batch;
  const TriggerBatch& batch = lookups.batch();
  Queue& queue = *queue_of_[lookups.first_need()];
  const Ledger::Entry parent =
      triggers_[batch.trigger].queue.ledger.find(lookups.parent(entry.index).ticket, true);
  ensure(parent.batch != nullptr, "a look-up has outlived its trigger");
  if (lookups.slot(entry.index).keyed)
    outbox_.unholds.push_back({batch.trigger, hash_text(batch.key(entry.index))});
  queue.ledger.release(entry);
  if (queue.deferred->finish(lookups, entry.index, *parent.batch, parent.index)) advance(parent, now);
}

bool Router::take_all(const Replies& replies, ArrivalTime now) {
  if (metrics_ || replies.tickets.empty()) return false;
  HeldBatch* const held = find_held(replies.need, replies.tickets[0]).batch;
  if (!held->take_first_replies(replies.need - held->first_need(), replies, replied_)) return false;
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
    const bool has_store = topology_.plan.features[topology_.needs[need].plan->feature].store.has_value();
    prefetch_all(tickets, answers.outcomes, answers.as_of);
    answers.values.prefetch();
    if (!has_store && take_all(replies, now)) continue;
    for (std::size_t row = 0; row < tickets.size(); ++row) {
      const Ledger::Entry entry = find_held(need, tickets[row]);
      const AnswerOutcome outcome = answers.outcomes[row];
      if (outcome.status != Status::unmet) --status_.needs[need].open;
      --entry.batch->slot(entry.index).unreplied;
      if (outcome.status != Status::unmet && has_store) {
        cells.clear();
        Answer answer = answers.answer(row, cells);
        answer.id = {tickets[row], need, shard_};
        take(entry, answer, cells.view(), now);
      } else if (outcome.status != Status::unmet) {
        if (metrics_) metrics_->answered(need, now - entry.batch->batch().read_at);
        entry.batch->set_answer(entry.index, need - entry.batch->first_need(), answers, row);
      }
      advance(entry, now);
    }
  }
  conclude(now);
}

void Router::answer(const AnswerBatch& batch, ArrivalTime now) {
  for (const Answer& answer : batch.answers) {
    const Ledger::Entry entry = find_held(answer.id.need, answer.id.ticket);
    if (!answer.fetched) {
      --status_.needs[answer.id.need].open;
      --status_.needs[answer.id.need].watched;
    }
    take(entry, answer, batch.bytes[answer.values], now);
    advance(entry, now);
  }
  conclude(now);
}

void Router::take(Ledger::Entry entry, const Answer& answer, std::string_view cells, ArrivalTime now) {
  const Need& need = topology_.needs[answer.id.need];
  const std::size_t number = answer.id.need - entry.batch->first_need();
  HeldBatch& held = *entry.batch;
  const TriggerBatch& batch = held.batch();
  if (metrics_ && (answer.wait == Wait::timeout || answer.wait == Wait::lagging))
    metrics_->gave_up(held, entry.index, number);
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
       held.slot(entry.index).keyed ? held.deadline(entry.index) : deadline_of(entry, now)});
}

/// Call when no needed source has a backlog left: that is when the time starts.
ArrivalTime Router::deadline_of(Ledger::Entry entry, ArrivalTime now) const {
  const TriggerBatch& batch = entry.batch->batch();
  const Duration timeout = topology_.timeout(batch.trigger);
  if (topology_.plan.triggers[batch.trigger].count_backlog || topology_.options.recorded)
    return batch.read_at + timeout;
  if (const ArrivalTime started = entry.batch->returned().deadline; started != ArrivalTime()) return started;
  // One timeout covers a chain, but for the time that a link spends behind a backlog.
  return now + (entry.batch->holds_lookups() ? std::min(timeout, entry.batch->parent(entry.index).time_left)
                                             : timeout);
}

void Router::hold(Ledger::Entry entry, ArrivalTime now) {
  HeldBatch& held = *entry.batch;
  const std::size_t index = entry.index;
  const auto waits = [&](std::size_t number) {
    const AnswerOutcome outcome = held.answers()[number].outcomes[index];
    return outcome.status == Status::unmet && !outcome.fetched && held.asks_for(number);
  };
  std::uint32_t waiting = 0;
  for (std::size_t number = 0; number < held.answers().size(); ++number) waiting += waits(number) ? 1 : 0;
  if (waiting == 0) return;

  const TriggerBatch& batch = held.batch();
  const std::uint64_t ticket = held.ticket(index);
  auto& fresh = outbox_.holds.emplace_back();
  fresh.name = {batch.trigger, hash_text(batch.key(index))};
  fresh.hold = {ticket, waiting};
  for (std::size_t number = 0; number < held.answers().size(); ++number) {
    if (!waits(number)) continue;
    const LookupColumns& lookup = held.lookup(number);
    const auto need = static_cast<std::uint32_t>(held.first_need() + number);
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
  if (!decided_events_.sources_of(batch.trigger).empty()) decided_events_.start_timeout(batch, index);
  const ArrivalTime deadline = deadline_of(entry, now);
  held.slot(index).keyed = true;
  held.set_deadline(index, deadline);
  if (deadline != ArrivalTime::max())
    queue_of_[fresh.watches.front().id.need]->deadlines.emplace(deadline, ticket);
}

inline void Router::decide(Ledger::Entry entry, ArrivalTime now) {
  if (deciding_ != entry.batch) write_decisions(now);
  deciding_ = entry.batch;
  decided_.push_back(static_cast<std::uint32_t>(entry.index));
  // The metrics name the need whose answer came last, which only holds until the next answer.
  if (metrics_ && entry.batch->deadline(entry.index) != ArrivalTime())
    metrics_->released(*entry.batch, entry.index);
}

void Router::tick(ArrivalTime now, const std::set<std::size_t>& postponed) {
  for (HeldBatch* held : std::exchange(restored_, {})) {
    triggers_[held->batch().trigger].queue.ledger.find(held->ticket(0), true);
    start(*held, /*is_fresh=*/false, nullptr, now);
  }
  for (Queue* queue : queues_) {
    if (postponed.contains(queue->trigger)) {
      queue->postponed_until = now + std::chrono::milliseconds{100};
    } else {
      expire(*queue, now);
    }
  }
}

void Router::expire(Queue& queue, ArrivalTime now) {
  for (; !queue.deadlines.empty() && queue.deadlines.top().first <= now; queue.deadlines.pop()) {
    const std::uint64_t ticket = queue.deadlines.top().second;
    const auto [held, index] = queue.ledger.find(ticket, false);
    if (held == nullptr) continue;
    for (std::size_t need = 0; need < held->answers().size(); ++need) {
      if (held->is_answered(index, need) || !held->asks_for(need)) continue;
      outbox_.expiries.push_back({shard_of(held->lookup(need).hashes[index], topology_.options.shards),
                                  {ticket, static_cast<std::uint32_t>(held->first_need() + need), shard_}});
    }
  }
}

void Router::settle() {
  status_.held = 0;
  status_.next_deadline = ArrivalTime::max();
  counters_.flaws = flaws_.count();
  for (Queue* queue : queues_) {
    auto& [ledger, trigger, deadlines, postponed_until, deferred] = *queue;
    ledger.tidy();
    while (!deadlines.empty() && ledger.find(deadlines.top().second, false).batch == nullptr) deadlines.pop();
    if (!deadlines.empty())
      status_.next_deadline =
          std::min(status_.next_deadline, std::max(deadlines.top().first, postponed_until));
    if (deferred) continue;
    const ParkedTriggers& parked = *triggers_[trigger].parked;
    count_memory(triggers_[trigger]);
    status_.held += ledger.held() + parked.size();
    status_.triggers[trigger] = {ledger.held() + parked.size(), std::min(ledger.oldest(), parked.oldest())};
  }
  for (const TriggerState& trigger : triggers_)
    status_.next_deadline = std::min(status_.next_deadline, next_unpark(trigger));
}

void Router::take_new_rules() {
  for (std::size_t number = 0; number < triggers_.size(); ++number) {
    TriggerState& trigger = triggers_[number];
    trigger.encoders = {encoder_for(topology_, number, output::decisions),
                        encoder_for(topology_, number, output::diverted)};
    trigger.decider = std::make_unique<Decider>(topology_, number);
    for (const DeferredNeed& deferred : trigger.decider->program().deferred)
      queue_of_[topology_.first_need[number] + deferred.need]->deferred->rebind(deferred);
    trigger.maker = std::make_unique<KnownTriggerMaker>(topology_, number);
    for (const auto& [ticket, held] : trigger.queue.ledger.batches()) held->read_fields_again(*trigger.maker);
  }
  decided_events_.name_derived_values();
  const auto before = std::exchange(counted_rules_, list_rules(topology_.plan));
  const CountsByIndex counts = std::exchange(counters_.rules, {});
  for (std::size_t rule = 0; rule < counted_rules_.size(); ++rule) {
    const auto known = std::ranges::find(before, counted_rules_[rule]);
    if (known != before.end())
      counters_.rules.add(rule, counts.of(static_cast<std::size_t>(known - before.begin())));
  }
}

std::size_t Router::count_erased() {
  std::size_t count = 0;
  for (std::size_t trigger = 0; trigger < triggers_.size(); ++trigger) {
    Ledger& ledger = triggers_[trigger].queue.ledger;
    ledger.save_anew();
    const ErasedValues erased(topology_, topology_.plan.triggers[trigger].source);
    for (const auto& [ticket, held] : ledger.batches()) {
      const TriggerBatch& batch = held->batch();
      for (std::size_t row = 0; row < held->size(); ++row) {
        if (!held->slot(row).released &&
            erased.without(Value::of_json(batch.event(row)), "", batch.times[row]))
          ++count;
      }
    }
    triggers_[trigger].parked->for_each(
        [&](const ParkedBatch& batch) { count += batch.saved.count_erased(erased); });
  }
  return count;
}

void Router::save(Snapshot& snapshot) {
  for (TriggerState& trigger : triggers_) {
    trigger.queue.ledger.save(snapshot);
    trigger.parked->save(snapshot);
  }
}

}  // namespace tidegate
