#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/text_map.hpp"
#include "messages/answers.hpp"
#include "messages/triggers.hpp"

namespace tidegate {

/// Triggers that were read together, from their arrival at the router until the last is released.
class HeldBatch {
 public:
  struct Slot {
    std::uint64_t ticket = 0;
    ArrivalTime deadline;         ///< Once it is `keyed`.
    std::uint16_t open = 0;       ///< Needs without an answer.
    std::uint16_t unreplied = 0;  ///< Asks without a first reply.
    bool keyed = false;           ///< It waits in its key's actor.
    bool released = false;
  };

  HeldBatch(TriggerBatch batch, std::uint64_t first_ticket, std::size_t needs);

  const TriggerBatch& batch() const { return batch_; }
  std::size_t size() const { return slots_.size(); }
  std::size_t held() const { return held_; }
  /// The least time of a trigger that may still read a feature.
  EventTime oldest() const { return oldest_; }

  /// `size()` if the trigger has been released.
  std::size_t index_of(std::uint64_t ticket) const;
  Slot& slot(std::size_t index) { return slots_[index]; }
  const Slot& slot(std::size_t index) const { return slots_[index]; }
  const Lookup& lookup(std::size_t index, std::size_t need) const {
    return batch_.lookups[index * needs_ + need];
  }
  std::span<const Answer> answers(std::size_t index) const {
    return {answers_.data() + index * needs_, needs_};
  }
  /// Of one of its own answers.
  std::string_view values(const Answer& answer) const {
    return answer.values.size < large_from ? values_[answer.values] : large_->values[answer.values.offset];
  }

  void set_answer(std::size_t index, std::size_t need, Answer answer, std::string_view values);
  void set_fetching(std::size_t index, std::size_t need) { answers_[index * needs_ + need].fetched = true; }
  void release(std::size_t index);

  /// A few triggers that wait long must not keep their whole batch in memory.
  bool is_sparse() const { return held_ > 0 && 4 * held_ <= size() && size() >= 32; }
  void compact();
  /// Until this or `compact` is called, `oldest` may be that of a trigger that has been released.
  void find_oldest();

 private:
  /// One large row may answer all the triggers of a batch, so it is kept once. Its span's offset is its
  /// number.
  struct LargeValues {
    std::deque<std::string> values;
    absl::flat_hash_map<std::string_view, std::uint32_t, TextHash> numbers;
  };
  static constexpr std::size_t large_from = 2048;

  Span keep(std::string_view values);

  TriggerBatch batch_;
  std::size_t needs_;
  std::vector<Slot> slots_;
  std::vector<Answer> answers_;
  Bytes values_;
  std::unique_ptr<LargeValues> large_;
  std::size_t held_;
  EventTime oldest_;
};

}  // namespace tidegate
