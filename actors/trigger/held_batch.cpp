#include "actors/trigger/held_batch.hpp"

#include <algorithm>

#include "base/fast_text.hpp"

namespace tidegate {

HeldBatch::HeldBatch(TriggerBatch batch, std::uint64_t first_ticket, std::size_t needs)
    : batch_(std::move(batch)),
      needs_(needs),
      slots_(batch_.triggers.size(), {.open = static_cast<std::uint16_t>(needs)}),
      answers_(slots_.size() * needs),
      held_(slots_.size()) {
  batch_.credit = nullptr;
  for (Slot& slot : slots_) slot.ticket = first_ticket++;
  find_oldest();
}

void HeldBatch::find_oldest() {
  oldest_ = EventTime::max();
  for (std::size_t index = 0; index < size(); ++index) {
    const Trigger& trigger = batch_.triggers[index];
    if (!trigger.expired && !slots_[index].released) oldest_ = std::min(oldest_, trigger.time);
  }
}

std::size_t HeldBatch::index_of(std::uint64_t ticket) const {
  // Tickets are consecutive until the batch is compacted.
  std::size_t index = ticket - slots_.front().ticket;
  if (index >= size() || slots_[index].ticket != ticket) {
    const auto found = std::partition_point(slots_.begin(), slots_.end(),
                                            [&](const Slot& slot) { return slot.ticket < ticket; });
    if (found == slots_.end() || found->ticket != ticket) return size();
    index = static_cast<std::size_t>(found - slots_.begin());
  }
  return slots_[index].released ? size() : index;
}

Span HeldBatch::keep(std::string_view values) {
  if (values.size() < large_from) {
    ensure(values_.size() < Span::max_bytes, "a batch of held triggers has outgrown its offsets");
    return append_short(values_, values);
  }
  if (!large_) large_ = std::make_unique<LargeValues>();
  auto known = large_->numbers.find(values);
  if (known == large_->numbers.end()) {
    const auto number = static_cast<std::uint32_t>(large_->values.size());
    known = large_->numbers.emplace(large_->values.emplace_back(values), number).first;
  }
  return {known->second, static_cast<std::uint32_t>(values.size())};
}

void HeldBatch::set_answer(std::size_t index, std::size_t need, Answer answer, std::string_view values) {
  // Growing would copy them, and the others' values are likely to be as long.
  constexpr std::size_t max_each = 256;
  if (values_.empty() && !values.empty())
    values_.room(answers_.size() * std::min(values.size() + 8, max_each));
  answer.values = keep(values);
  answers_[index * needs_ + need] = answer;
  --slots_[index].open;
}

void HeldBatch::release(std::size_t index) {
  slots_[index].released = true;
  --held_;
}

void HeldBatch::compact() {
  HeldBatch rest({batch_.trigger, batch_.partition, batch_.read_at}, 0, needs_);
  const auto copy = [&](Span& span) { span = rest.batch_.bytes.append(batch_.bytes[span]); };
  for (std::size_t index = 0; index < size(); ++index) {
    if (slots_[index].released) continue;
    rest.slots_.push_back(slots_[index]);
    Trigger& trigger = rest.batch_.triggers.emplace_back(batch_.triggers[index]);
    copy(trigger.id);
    copy(trigger.key);
    copy(trigger.event);
    for (std::size_t need = 0; need < needs_; ++need) {
      Lookup& moved = rest.batch_.lookups.emplace_back(lookup(index, need));
      copy(moved.key);
      copy(moved.match);
      Answer& answer = rest.answers_.emplace_back(answers(index)[need]);
      answer.values = rest.keep(values(answer));
    }
  }
  rest.held_ = held_;
  rest.find_oldest();
  *this = std::move(rest);
}

}  // namespace tidegate
