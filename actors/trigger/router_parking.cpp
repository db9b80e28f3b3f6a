// How a router moves triggers between memory and disk. Of their share of memory, those that wait in their
// keys' actors get half, new ones may ask up to three quarters, and the rest is for parked ones to ask again.

#include <algorithm>

#include "actors/trigger/router.hpp"
#include "base/field_reader.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;

/// A trigger this near its deadline waits in its key's actor, so that it times out on time.
constexpr Duration last_stretch = 1s;

void restore_answers(const SavedBatch& saved, HeldBatch& held) {
  for (std::size_t index = 0; index < held.size(); ++index) {
    const auto& answers = saved.triggers[index].answers;
    if (answers.size() > held.answers().size())
      throw Failure("the state is damaged: a held trigger has more answers than needs");
    for (std::size_t need = 0; need < answers.size(); ++need) {
      const auto& [answer, json] = answers[need];
      if (answer.status == Status::unmet) continue;
      if (!json.empty() && FieldReader().read(Bytes(R"({"":)" + json + '}').view()) != nullptr)
        throw Failure("the state is damaged: a held trigger's answer is not JSON");
      held.set_answer_json(index, need, answer, json);
    }
  }
}

bool is_fetching(Ledger::Entry entry) {
  return std::ranges::any_of(entry.batch->answers(), [&](const AnswerColumns& answers) {
    return answers.outcomes[entry.index].status == Status::unmet && answers.outcomes[entry.index].fetched;
  });
}

}  // namespace

void Router::start_parking(std::size_t trigger, TriggerState& state) {
  const GateOptions& options = topology_.options;
  state.parked = std::make_unique<ParkedTriggers>(topology_, trigger, shard_);
  state.memory =
      std::make_unique<MemoryAccount>(options.memory, MemoryUse::held, &topology_.lookups[trigger]);
  // Recorded traffic decides at the very instant, and other triggers may wait for one that feeds a source.
  state.may_park = options.memory && !options.recorded && !options.always_hold &&
                   !topology_.plan.triggers[trigger].needs.empty() &&
                   decided_events_.sources_of(trigger).empty();
}

void Router::count_memory(TriggerState& trigger) {
  // Unless it is in a backfill, each may come to have an actor, and a watch for each need.
  const std::size_t needs = topology_.plan.triggers[trigger.queue.trigger].needs.size();
  const std::size_t each = topology_.options.backfill ? 100 + 150 * needs : 1500 + 400 * needs;
  trigger.memory->set(trigger.queue.ledger.held() * (each + trigger.text_bytes));
}

bool Router::takes_quarters(std::uint64_t quarters) const {
  const MemoryBudget& budget = *topology_.options.memory;
  return 4 * budget.total(MemoryUse::held) >= quarters * budget.share(MemoryUse::held);
}

HeldBatch& Router::admit(TriggerBatch batch) {
  TriggerState& trigger = triggers_[batch.trigger];
  trigger.text_bytes = batch.bytes.size() / std::max<std::size_t>(batch.size(), 1);
  return trigger.queue.ledger.add(std::move(batch));
}

bool Router::park_if_full(HeldBatch& held, ArrivalTime now) {
  TriggerState& trigger = triggers_[held.batch().trigger];
  if (!trigger.may_park || !takes_quarters(3)) return false;
  park(held, select_all(held.size()), ArrivalTime(), now);
  return true;
}

bool Router::should_park(Ledger::Entry entry, ArrivalTime now) const {
  const HeldBatch& held = *entry.batch;
  return triggers_[held.batch().trigger].may_park && !held.holds_lookups() && !held.returned().stays &&
         takes_quarters(2) && !is_fetching(entry) && deadline_of(entry, now) > now + last_stretch;
}

void Router::park(HeldBatch& held, SelectionView rows, ArrivalTime deadline, ArrivalTime now) {
  TriggerState& trigger = triggers_[held.batch().trigger];
  Duration delay{0};
  if (deadline != ArrivalTime()) {
    // Waiting for a visit at most doubles a trigger's wait, and visits to all take a small part of a core.
    const Duration longest =
        1s + 40us * static_cast<std::int64_t>(trigger.parked->size() * topology_.options.shards);
    delay = std::min(std::clamp<Duration>(now - held.batch().read_at, 20ms, longest), (deadline - now) / 2);
  }
  if (trigger.parked->size() == 0) unparks_from_ = now;
  trigger.parked->add(held, rows, deadline, now, delay);
  for (const std::uint32_t row : rows) trigger.queue.ledger.release({&held, row});
}

void Router::park_waiting(ArrivalTime now) {
  std::ranges::sort(parking_, {}, &Ledger::Entry::place);
  Selection rows;
  for (auto entry = parking_.begin(); entry != parking_.end(); ++entry) {
    HeldBatch& held = *entry->batch;
    const HeldBatch::Slot& slot = held.slot(entry->index);
    const bool is_new = entry == parking_.begin() || entry[-1].place() != entry->place();
    // A look-up of a chain may have started since.
    if (is_new && slot.open > 0 && !slot.keyed && is_fetching(*entry)) {
      hold(*entry, now);
    } else if (is_new && slot.open > 0 && !slot.keyed) {
      rows.push_back(static_cast<std::uint32_t>(entry->index));
      for (std::size_t need = 0; need < held.answers().size(); ++need)
        status_.needs[held.first_need() + need].open -=
            held.asks_for(need) && !held.is_answered(entry->index, need) ? 1 : 0;
    }
    if (rows.empty() || (entry + 1 != parking_.end() && entry[1].batch == &held)) continue;
    park(held, rows, deadline_of(*entry, now), now);
    rows.clear();
  }
  parking_.clear();
}

ArrivalTime Router::next_unpark(const TriggerState& trigger) const {
  if (trigger.parked->size() == 0) return ArrivalTime::max();
  return takes_quarters(1) ? std::max(trigger.parked->next_due(), unparks_from_) : unparks_from_;
}

void Router::unpark(ArrivalTime now, bool full) {
  // Another router may make room, and does not tell.
  unparks_from_ = now + 5ms;
  for (TriggerState& trigger : triggers_) {
    if (trigger.parked->size() == 0 || full || paused_) continue;
    const bool has_room = !takes_quarters(1);
    if (takes_quarters(4) && trigger.queue.ledger.held() > 0) continue;
    if (!has_room && trigger.parked->next_due() > now) continue;
    unparks_from_ = now;
    for (const ParkedBatch& parked : has_room ? trigger.parked->take_oldest() : trigger.parked->take_due()) {
      TriggerBatch batch = remake(trigger.queue.trigger, parked.saved);
      batch.paused = parked.paused;
      HeldBatch& held = admit(std::move(batch));
      restore_answers(parked.saved, held);
      held.set_returned({parked.deadline, has_room});
      start(held, /*is_fresh=*/false, nullptr, now);
    }
  }
}

TriggerBatch Router::remake(std::size_t trigger, const SavedBatch& saved) const {
  std::unique_ptr<KnownTriggerMaker>& maker = triggers_[trigger].maker;
  if (!maker) maker = std::make_unique<KnownTriggerMaker>(topology_, trigger);
  std::vector<KnownTrigger> known;
  known.reserve(saved.triggers.size());
  for (const SavedTrigger& one : saved.triggers)
    known.push_back({one.time, one.position, one.expired, one.id, one.event.view()});
  std::optional<TriggerBatch> batch = maker->make(saved.partition, known);
  if (!batch) throw Failure("the state is damaged: a held trigger's event is not JSON");
  restore_marks(saved, *batch);
  batch->read_at = saved.read_at;
  return std::move(*batch);
}

HeldBatch Router::show_parked(std::size_t trigger, const ParkedBatch& parked) const {
  // No look-up that is under way has such a ticket for its parent.
  constexpr std::uint64_t ticket = std::uint64_t{1} << 63U;
  HeldBatch held(topology_, NeedRange::of_trigger(topology_, trigger), remake(trigger, parked.saved), ticket);
  restore_answers(parked.saved, held);
  for (std::size_t index = 0; parked.deadline != ArrivalTime() && index < held.size(); ++index) {
    held.slot(index).keyed = true;
    held.set_deadline(index, parked.deadline);
  }
  return held;
}

void Router::restore_batch(std::size_t trigger, const SavedBatch& saved, ArrivalTime now) {
  if (saved.triggers.empty()) return;
  TriggerBatch batch = remake(trigger, saved);
  batch.read_at = topology_.options.recorded ? std::min(saved.read_at, now) : now;
  HeldBatch& held = admit(std::move(batch));
  restore_answers(saved, held);
  if (!park_if_full(held, now)) restored_.push_back(&held);
  settle();
}

void Router::restore(std::size_t trigger, const std::vector<SavedBatch>& batches, ArrivalTime now) {
  for (const SavedBatch& saved : batches) restore_batch(trigger, saved, now);
}

void Router::restore_parked(std::size_t trigger, const SavedState& saved,
                            const std::function<void(SavedBatch&)>& amend, ArrivalTime now) {
  triggers_[trigger].parked->restore(saved, [&](ParkedBatch& parked) {
    amend(parked.saved);
    restore_batch(trigger, parked.saved, now);
  });
}

}  // namespace tidegate
