#include "actors/trigger/ledger.hpp"

#include <map>

#include "actors/correct/saved_codes.hpp"

namespace tidegate {

namespace {

// The bits of a saved trigger's flags. They are part of the state format.
constexpr std::uint64_t expired_bit = 1;
constexpr std::uint64_t silent_bit = 2;
constexpr std::uint64_t doubted_bit = 4;

std::uint64_t saved_flags(const Plan& plan, const TriggerBatch& batch, std::size_t index) {
  const TriggerBatch::Marks marks = batch.marks_of(index);
  // Any other source's event says itself whether it is in doubt.
  const SourcePlan& source = plan.sources[plan.triggers[batch.trigger].source];
  const bool is_doubted = marks.is_doubted && (source.from || source.format == Format::debezium);
  return (batch.expired[index] ? expired_bit : 0) | (marks.is_silent ? silent_bit : 0) |
         (is_doubted ? doubted_bit : 0);
}

}  // namespace

Ledger::Ledger(const Topology& topology, std::size_t trigger, std::size_t shard)
    : topology_(topology),
      needs_(NeedRange::of_trigger(topology, trigger)),
      durable_(topology.options.durable),
      keeps_oldest_exact_(!topology.plan.finalize.empty()),
      journal_(stream::name(stream::held, shard, topology.plan.triggers[trigger].name)) {
  // Tickets start again in every run, so an earlier run's entries cannot be amended.
  journal_.invalidate();
}

Ledger::Ledger(const Topology& topology, const Need& deferred)
    : topology_(topology),
      needs_{static_cast<std::size_t>(&deferred - topology.needs.data()), 1},
      durable_(false),
      keeps_oldest_exact_(false),
      journal_("") {}

HeldBatch& Ledger::add(TriggerBatch batch, Buffer<HeldBatch::Parent> parents) {
  auto held =
      std::make_unique<HeldBatch>(topology_, needs_, std::move(batch), next_ticket_, std::move(parents));
  last_touched_ = held.get();
  touched_.push_back(next_ticket_);
  oldest_.insert(held->oldest());
  batches_.emplace_hint(batches_.end(), next_ticket_, std::move(held));
  next_ticket_ += last_touched_->size();
  held_ += last_touched_->size();
  return *last_touched_;
}

Ledger::Entry Ledger::search(std::uint64_t ticket, bool to_change) {
  auto found = batches_.upper_bound(ticket);
  if (found == batches_.begin()) return {};
  HeldBatch* batch = (--found)->second.get();
  const std::size_t index = batch->index_of(ticket);
  if (index == batch->size()) return {};
  if (to_change) {
    last_touched_ = batch;
    touched_.push_back(found->first);
  }
  return {batch, index};
}

void Ledger::tidy() {
  for (const std::uint64_t first_ticket : touched_) {
    const auto found = batches_.find(first_ticket);
    if (found == batches_.end()) continue;
    if (durable_ && first_ticket < saved_before_) unsaved_.insert(first_ticket);
    HeldBatch& batch = *found->second;
    if (batch.held() > 0 && !batch.is_sparse() && !keeps_oldest_exact_) continue;
    oldest_.erase(oldest_.find(batch.oldest()));
    if (batch.held() == 0) {
      batches_.erase(found);
    } else {
      if (batch.is_sparse()) batch.compact();
      if (keeps_oldest_exact_) batch.find_oldest();
      oldest_.insert(batch.oldest());
    }
  }
  touched_.clear();
  last_touched_ = nullptr;
}

void Ledger::pack_batch(std::uint64_t first_ticket, const HeldBatch* batch) {
  const std::size_t count = batch == nullptr ? 0 : batch->held();
  Packer out = journal_.add(std::max<std::size_t>(count, 1));
  out.count(first_ticket).count(count);
  if (count == 0) return;
  const TriggerBatch& triggers = batch->batch();
  out.count(triggers.partition).time(triggers.read_at).count(batch->answers().size());
  for (std::size_t index = 0; index < batch->size(); ++index) {
    if (batch->slot(index).released) continue;
    out.time(triggers.times[index])
        .position(triggers.positions[index])
        .count(saved_flags(topology_.plan, triggers, index));
    out.text(triggers.id(index));
    if (triggers.meanings.empty() || triggers.meanings[index].size == 0) {
      out.text(triggers.event(index));
    } else {
      out.text(std::string(triggers.event(index))
                   .append(1, '\0')
                   .append(triggers.bytes[triggers.meanings[index]]));
    }
    for (std::size_t need = 0; need < batch->answers().size(); ++need) {
      const AnswerColumns& answers = batch->answers()[need];
      const AnswerOutcome outcome = answers.outcomes[index];
      out.count(static_cast<std::uint64_t>(outcome.status));
      if (outcome.status == Status::unmet) continue;
      out.count(static_cast<std::uint64_t>(outcome.wait))
          .time(answers.as_of[index])
          .time(answers.watermark(index));
      out.text(batch->values_json(index, need));
    }
  }
}

void Ledger::save(Snapshot& snapshot) {
  const auto pack_from = [&](std::uint64_t ticket) {
    std::for_each(batches_.lower_bound(ticket), batches_.end(),
                  [&](const auto& entry) { pack_batch(entry.first, entry.second.get()); });
  };
  for (const std::uint64_t first_ticket : std::exchange(unsaved_, {})) {
    const auto found = batches_.find(first_ticket);
    pack_batch(first_ticket, found == batches_.end() ? nullptr : found->second.get());
  }
  pack_from(std::exchange(saved_before_, next_ticket_));
  journal_.flush(snapshot, held_, [&] { pack_from(0); });
}

namespace {

SavedTrigger unpack_trigger(Unpacker& in, std::size_t needs) {
  SavedTrigger trigger{in.event_time(), in.position()};
  const std::uint64_t flags = in.count();
  trigger.expired = (flags & expired_bit) != 0;
  trigger.marks = {.is_doubted = (flags & doubted_bit) != 0, .is_silent = (flags & silent_bit) != 0};
  trigger.id = in.text();
  trigger.event = Bytes(in.text());
  for (std::size_t need = 0; need < needs; ++need) {
    auto& [answer, values] = trigger.answers.emplace_back();
    answer.status = unpack_status(in, /*may_be_unmet=*/true);
    if (answer.status == Status::unmet) continue;
    answer.wait = unpack_wait(in);
    answer.as_of = in.event_time();
    answer.watermark = in.event_time();
    values = in.text();
  }
  return trigger;
}

SavedBatch unpack_batch(Unpacker& in, std::uint64_t count) {
  SavedBatch batch{in.count(), in.arrival_time()};
  const std::uint64_t needs = in.count();
  while (batch.triggers.size() < count) batch.triggers.push_back(unpack_trigger(in, needs));
  return batch;
}

}  // namespace

void restore_marks(const SavedBatch& saved, TriggerBatch& batch) {
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const TriggerBatch::Marks marks = saved.triggers[index].marks;
    if (!marks.is_doubted && !marks.is_silent) continue;
    if (batch.marks.empty()) batch.marks = {batch.size(), {}};
    batch.marks[index].is_doubted |= marks.is_doubted;
    batch.marks[index].is_silent = marks.is_silent;
  }
}

StreamWrite without_released(const SavedState& saved, const std::string& stream) {
  std::map<std::uint64_t, Bytes> entries;
  saved.read(stream, [&](std::string_view block) {
    for (Unpacker in(block); !in.done();) {
      const std::string_view before = in.rest();
      const std::uint64_t first_ticket = in.count();
      const std::uint64_t count = in.count();
      entries.erase(first_ticket);
      if (count == 0) continue;
      unpack_batch(in, count);
      entries.emplace(first_ticket, Bytes(before.substr(0, before.size() - in.rest().size())));
    }
  });
  StreamWrite write{stream, true};
  for (auto& [ticket, entry] : entries) write.blocks.push_back(std::move(entry));
  return write;
}

std::vector<SavedBatch> read_held(const SavedState& saved, const std::string& stream) {
  std::map<std::uint64_t, SavedBatch> batches;
  saved.read(stream, [&](std::string_view block) {
    for (Unpacker in(block); !in.done();) {
      const std::uint64_t first_ticket = in.count();
      const std::uint64_t count = in.count();
      batches.erase(first_ticket);
      if (count > 0) batches[first_ticket] = unpack_batch(in, count);
    }
  });
  std::vector<SavedBatch> in_order;
  in_order.reserve(batches.size());
  for (auto& entry : batches) in_order.push_back(std::move(entry.second));
  return in_order;
}

}  // namespace tidegate
