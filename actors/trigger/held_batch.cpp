#include "actors/trigger/held_batch.hpp"

#include <algorithm>

#include "actors/trigger/known_triggers.hpp"
#include "base/cells.hpp"
#include "base/keys.hpp"

namespace tidegate {

HeldBatch::HeldBatch(const Topology& topology, NeedRange needs, TriggerBatch batch,
                     std::uint64_t first_ticket, Buffer<Parent> parents)
    : topology_(&topology),
      needs_(needs),
      batch_(std::move(batch)),
      parents_(std::move(parents)),
      first_ticket_(first_ticket),
      held_(batch_.size()) {
  batch_.credit = nullptr;
  slots_ = {held_, {.open = static_cast<std::uint16_t>(needs.count)}};
  for (std::size_t index = 0; index < batch_.marks.size(); ++index)
    slots_[index].degraded = batch_.marks[index].is_doubted;
  answers_.reserve(needs.count);
  for (std::size_t number = 0; number < needs.count; ++number) {
    answers_.emplace_back(topology.features[need(number).plan->feature].width(), held_);
    has_chains_ |= need(number).feeds_chain && !holds_lookups();
  }
  find_oldest();
}

void HeldBatch::find_oldest() {
  oldest_ = EventTime::max();
  for (std::size_t index = 0; index < size(); ++index) {
    if (!batch_.expired[index] && !slots_[index].released) oldest_ = std::min(oldest_, batch_.times[index]);
  }
}

std::size_t HeldBatch::search(std::uint64_t ticket) const {
  const auto* found = std::ranges::lower_bound(tickets_, ticket);
  return found != tickets_.end() && *found == ticket ? static_cast<std::size_t>(found - tickets_.begin())
                                                     : size();
}

void HeldBatch::set_deadline(std::size_t index, ArrivalTime deadline) {
  if (deadlines_.empty()) deadlines_ = {size(), {}};
  deadlines_[index] = std::max(deadlines_[index], deadline);
}

std::string HeldBatch::values_json(std::size_t index, std::size_t need) const {
  Bytes json;
  if (answers_[need].outcomes[index].has_values) {
    const std::size_t feature = this->need(need).plan->feature;
    append_values_json(json, topology_->features[feature], answers_[need].values, index);
  }
  return std::string(json.view());
}

Span HeldBatch::keep(std::size_t need, std::string_view text) {
  Bytes& bytes = answers_[need].values.bytes;
  ensure(bytes.size() < Span::max_bytes, "a batch of held triggers has outgrown its offsets");
  constexpr std::size_t large_from = 2048;
  if (text.size() >= large_from) {
    Span& known = large_texts_[{need, hash_text(text)}];
    if (bytes[known] != text) known = bytes.append(text);
    return known;
  }
  // Room is made for all triggers at once, since growing copies, and their texts are likely to be as long.
  constexpr std::size_t max_each = 256;
  if (bytes.empty())
    bytes.room(size() * std::min((text.size() + 2) * answers_[need].values.columns.size(), max_each));
  return append_short(bytes, text);
}

void HeldBatch::set_answer(std::size_t index, std::size_t need, const Answer& answer,
                           std::string_view cells) {
  AnswerColumns& to = answers_[need];
  set_outcome(index, to, answer, answer.as_of);
  if (answer.shows_watermark()) to.set_watermark(index, answer.watermark);
  for_each_cell(cells, [&](std::size_t number, const Value& value) {
    ensure(number < to.values.columns.size(), "an answer has more values than its feature");
    if (!is_span(value.kind)) return to.values.columns[number].set(index, value.kind, value.bits);
    to.values.columns[number].set(index, value.kind, keep(need, value.text));
  });
}

void HeldBatch::set_answer_json(std::size_t index, std::size_t need, const Answer& answer,
                                std::string_view json) {
  AnswerBatch typed;
  typed.add_json(answer, topology_->features[this->need(need).plan->feature], json);
  set_answer(index, need, typed.answers.front(), typed.bytes.view());
}

Buffer<std::uint64_t> HeldBatch::tickets(SelectionView indexes) const {
  if (!tickets_.empty()) return gather(tickets_, indexes);
  Buffer<std::uint64_t> tickets(indexes.size());
  std::ranges::transform(indexes, tickets.begin(),
                         [first = first_ticket_](std::uint32_t index) { return first + index; });
  return tickets;
}

bool HeldBatch::take_first_replies(std::size_t need, const Replies& replies, Selection& indexes) {
  const AnswerColumns& from = replies.answers;
  AnswerColumns& to = answers_[need];
  const std::size_t rows = replies.tickets.size();
  const std::string_view text = from.values.bytes.view();
  constexpr std::size_t short_answer = 256;
  if (!tickets_.empty() || !from.watermarks.empty() || text.size() > short_answer * rows) return false;
  indexes.resize(rows);
  std::uint32_t* const index = indexes.data();
  Slot* const slots = slots_.data();
  const AnswerOutcome* const outcomes = from.outcomes.data();
  const std::uint64_t* const tickets = replies.tickets.data();
  for (std::size_t row = 0, count = size(), first = first_ticket_; row < rows; ++row) {
    const std::size_t at = tickets[row] - first;
    if (at >= count || slots[at].keyed || slots[at].released || outcomes[row].status == Status::unmet)
      return false;
    index[row] = static_cast<std::uint32_t>(at);
  }

  AnswerOutcome* const kept_outcomes = to.outcomes.data();
  EventTime* const kept_as_of = to.as_of.data();
  const EventTime* const as_of = from.as_of.data();
  for (std::size_t row = 0; row < rows; ++row) {
    const std::size_t at = index[row];
    kept_outcomes[at] = outcomes[row];
    kept_as_of[at] = as_of[row];
    if (outcomes[row].degraded()) slots[at].degraded = true;
    --slots[at].open;
    --slots[at].unreplied;
  }

  Bytes& bytes = to.values.bytes;
  ensure(bytes.size() < Span::max_bytes, "a batch of held triggers has outgrown its offsets");
  // As in `keep`, room is made for all triggers at once. An empty text needs its padding too.
  if (bytes.empty()) bytes.room(text.size() * size() / rows * 9 / 8);
  const std::uint64_t offset = bytes.append(text).offset;
  for (std::size_t number = 0; number < to.values.columns.size(); ++number) {
    const ColumnView column = from.values.columns[number].view();
    const ColumnTarget kept = to.values.columns[number].target();
    if (offset == 0) {
      for (std::size_t row = 0; row < rows; ++row) kept.set(index[row], column.kinds[row], column.slots[row]);
      continue;
    }
    for (std::size_t row = 0; row < rows; ++row)
      kept.set(index[row], column.kinds[row], column.slots[row] + (is_span(column.kinds[row]) ? offset : 0));
  }
  return true;
}

void HeldBatch::read_fields_again(KnownTriggerMaker& maker) {
  std::vector<std::string> events(size());
  std::vector<KnownTrigger> known;
  known.reserve(size());
  for (std::size_t index = 0; index < size(); ++index) {
    events[index] = batch_.event_with_meanings(index);
    known.push_back({batch_.times[index], batch_.positions[index], batch_.expired[index], batch_.id(index),
                     events[index]});
  }
  std::optional<TriggerBatch> again = maker.make(batch_.partition, known);
  if (!again) throw Failure("internal error: a held trigger's event is not JSON");
  batch_.fields = std::move(again->fields);
  for (std::size_t index = 0; index < size(); ++index) {
    if (again->marks_of(index).is_doubted)
      batch_.marks_to_set(index).is_doubted = slots_[index].degraded = true;
  }
}

void HeldBatch::compact() {
  Selection kept;
  for (std::uint32_t index = 0; index < size(); ++index) {
    if (!slots_[index].released) kept.push_back(index);
  }
  HeldBatch rest(*topology_, needs_, batch_.take(kept), first_ticket_,
                 holds_lookups() ? gather(parents_, kept) : parents_);
  for (std::size_t row = 0; row < kept.size(); ++row) {
    const std::size_t index = kept[row];
    rest.tickets_.push_back(ticket(index));
    for (std::size_t need = 0; need < answers_.size(); ++need) {
      const AnswerOutcome outcome = rest.answers_[need].outcomes[row] = answers_[need].outcomes[index];
      if (outcome.status != Status::unmet) rest.set_answer(row, need, answers_[need], index);
    }
    if (deadline(index) != ArrivalTime()) rest.set_deadline(row, deadline(index));
    rest.slots_[row] = slots_[index];
  }
  rest.returned_ = returned_;
  *this = std::move(rest);
}

}  // namespace tidegate
