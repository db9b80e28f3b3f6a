#include "actors/trigger/held_batch.hpp"

#include <algorithm>

#include "base/cells.hpp"
#include "base/keys.hpp"

namespace tidegate {

HeldBatch::HeldBatch(const Topology& topology, TriggerBatch batch, std::uint64_t first_ticket)
    : topology_(&topology), batch_(std::move(batch)), first_ticket_(first_ticket), held_(batch_.size()) {
  batch_.credit = nullptr;
  const std::vector<NeedPlan>& needs = topology.plan.triggers[batch_.trigger].needs;
  slots_ = {held_, {.open = static_cast<std::uint16_t>(needs.size())}};
  answers_.reserve(needs.size());
  for (const NeedPlan& need : needs) answers_.emplace_back(topology.features[need.feature].width(), held_);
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

void HeldBatch::set_keyed(std::size_t index, ArrivalTime deadline) {
  if (deadlines_.empty()) deadlines_ = {size(), {}};
  deadlines_[index] = deadline;
  slots_[index].keyed = true;
}

std::string HeldBatch::values_json(std::size_t index, std::size_t need) const {
  Bytes json;
  if (answers_[need].outcomes[index].has_values) {
    const std::size_t feature = topology_->plan.triggers[batch_.trigger].needs[need].feature;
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
  // Growing would copy them, and the others' texts are likely to be as long.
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

void HeldBatch::compact() {
  Selection kept;
  for (std::uint32_t index = 0; index < size(); ++index) {
    if (!slots_[index].released) kept.push_back(index);
  }
  HeldBatch rest(*topology_, batch_.take(kept), first_ticket_);
  for (std::size_t row = 0; row < kept.size(); ++row) {
    const std::size_t index = kept[row];
    rest.tickets_.push_back(ticket(index));
    for (std::size_t need = 0; need < answers_.size(); ++need) {
      const AnswerOutcome outcome = rest.answers_[need].outcomes[row] = answers_[need].outcomes[index];
      if (outcome.status != Status::unmet) rest.set_answer(row, need, answers_[need], index);
    }
    if (slots_[index].keyed) rest.set_keyed(row, deadlines_[index]);
    rest.slots_[row] = slots_[index];
  }
  *this = std::move(rest);
}

}  // namespace tidegate
