#include "actors/trigger/saved_triggers.hpp"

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

}  // namespace

void pack_triggers(const Plan& plan, const HeldBatch& held, SelectionView rows, Packer& out) {
  const TriggerBatch& triggers = held.batch();
  out.count(triggers.partition).time(triggers.read_at).count(held.answers().size());
  for (const std::uint32_t index : rows) {
    out.time(triggers.times[index])
        .position(triggers.positions[index])
        .count(saved_flags(plan, triggers, index));
    out.text(triggers.id(index));
    if (triggers.has_meanings(index)) {
      out.text(triggers.event_with_meanings(index));
    } else {
      out.text(triggers.event(index));
    }
    for (std::size_t need = 0; need < held.answers().size(); ++need) {
      const AnswerColumns& answers = held.answers()[need];
      const AnswerOutcome outcome = answers.outcomes[index];
      out.count(static_cast<std::uint64_t>(outcome.status));
      if (outcome.status == Status::unmet) continue;
      out.count(static_cast<std::uint64_t>(outcome.wait))
          .time(answers.as_of[index])
          .time(answers.watermark(index));
      out.text(held.values_json(index, need));
    }
  }
}

SavedBatch unpack_batch(Unpacker& in, std::uint64_t count) {
  SavedBatch batch{in.count(), in.arrival_time()};
  const std::uint64_t needs = in.count();
  while (batch.triggers.size() < count) batch.triggers.push_back(unpack_trigger(in, needs));
  return batch;
}

std::size_t SavedBatch::count_erased(const ErasedValues& erased) const {
  return static_cast<std::size_t>(std::ranges::count_if(triggers, [&](const SavedTrigger& held) {
    const std::string_view event = held.event.view().substr(0, held.event.view().find('\0'));
    return erased.without(Value::of_json(event), "", held.time).has_value();
  }));
}

void restore_marks(const SavedBatch& saved, TriggerBatch& batch) {
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const TriggerBatch::Marks marks = saved.triggers[index].marks;
    if (!marks.is_doubted && !marks.is_silent) continue;
    TriggerBatch::Marks& restored = batch.marks_to_set(index);
    restored.is_doubted |= marks.is_doubted;
    restored.is_silent = marks.is_silent;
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
