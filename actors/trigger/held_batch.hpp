#pragma once

#include <absl/container/flat_hash_map.h>
#include <span>
#include <vector>

#include "messages/answers.hpp"
#include "messages/triggers.hpp"

namespace tidegate {

class KnownTriggerMaker;

/// The needs that some held triggers wait for, as a range of `Topology::needs`.
struct NeedRange {
  static NeedRange of_trigger(const Topology& topology, std::size_t trigger) {
    return {topology.first_need[trigger], topology.plan.triggers[trigger].needs.size()};
  }

  std::size_t first = 0;
  std::size_t count = 0;
};

/// Triggers that were read together, and their answers so far, from their arrival at the router until the
/// last is released. The look-ups of a deferred need are held in the same way, each as if it were a trigger
/// with that one need.
class HeldBatch {
 public:
  struct Slot {
    std::uint16_t open = 0;       ///< Needs without an answer.
    std::uint16_t unreplied = 0;  ///< Needs that were asked for, and have had no first reply.
    bool keyed = false;           ///< It waits in its key's actor.
    bool degraded = false;
    bool released = false;
  };

  /// The trigger that a deferred look-up is for.
  struct Parent {
    std::uint64_t ticket = 0;
    std::uint32_t element = 0;     ///< Its place in a list.
    Duration time_left = forever;  ///< Of the trigger's timeout, when the look-up was made.
  };

  /// The topology must outlive it. `parents` is empty for triggers.
  HeldBatch(const Topology& topology, NeedRange needs, TriggerBatch batch, std::uint64_t first_ticket,
            Buffer<Parent> parents = {});

  std::size_t first_need() const { return needs_.first; }
  const Need& need(std::size_t number) const { return topology_->needs[needs_.first + number]; }
  /// Whether the key of one of its needs comes from the answer to another.
  bool has_chains() const { return has_chains_; }
  bool holds_lookups() const { return !parents_.empty(); }
  const Parent& parent(std::size_t index) const { return parents_[index]; }
  const TriggerBatch& batch() const { return batch_; }
  std::size_t size() const { return slots_.size(); }
  std::size_t held() const { return held_; }
  /// The least time of a trigger that may still read a feature.
  EventTime oldest() const { return oldest_; }

  std::uint64_t ticket(std::size_t index) const {
    return tickets_.empty() ? first_ticket_ + index : tickets_[index];
  }
  Buffer<std::uint64_t> tickets(SelectionView indexes) const;
  /// `size()` if the trigger is not here, or has been released.
  std::size_t index_of(std::uint64_t ticket) const {
    const std::size_t index = tickets_.empty() ? ticket - first_ticket_ : search(ticket);
    return index < size() && !slots_[index].released ? index : size();
  }
  Slot& slot(std::size_t index) { return slots_[index]; }
  const Slot& slot(std::size_t index) const { return slots_[index]; }
  /// Minus infinity until the trigger, or a look-up for it, has had to wait.
  ArrivalTime deadline(std::size_t index) const {
    return deadlines_.empty() ? ArrivalTime() : deadlines_[index];
  }
  /// What a batch that comes back from disk brings along.
  struct Return {
    ArrivalTime deadline;  ///< Minus infinity if its timeout has not started.
    bool stays = false;    ///< There is room for it, so it is not parked again.
  };
  const Return& returned() const { return returned_; }
  void set_returned(Return returned) { returned_ = returned; }
  /// Never makes it earlier.
  void set_deadline(std::size_t index, ArrivalTime deadline);

  /// Needs are numbered within the batch here. A trigger has no look-up of its own for a deferred need.
  const LookupColumns& lookup(std::size_t number) const { return batch_.lookups[need(number).lookup]; }
  /// Whether its row asks for this need itself.
  bool asks_for(std::size_t number) const { return holds_lookups() || !need(number).is_deferred; }
  bool is_answered(std::size_t index, std::size_t number) const {
    return answers_[number].outcomes[index].status != Status::unmet;
  }
  /// For each need.
  std::span<const AnswerColumns> answers() const { return answers_; }
  /// Empty if the need's default stands in for them.
  std::string values_json(std::size_t index, std::size_t need) const;

  /// Takes an answer that is a row of `from`.
  void set_answer(std::size_t index, std::size_t need, const AnswerColumns& from, std::size_t row) {
    AnswerColumns& to = answers_[need];
    const AnswerOutcome outcome = from.outcomes[row];
    set_outcome(index, to, outcome, from.as_of[row]);
    if (outcome.shows_watermark()) to.set_watermark(index, from.watermark(row));
    if (!outcome.has_values) return;
    for (std::size_t number = 0; number < to.values.columns.size(); ++number) {
      const Column& column = from.values.columns[number];
      const ValueKind kind = column.kind(row);
      if (is_span(kind)) {
        to.values.columns[number].set(index, kind, keep(need, from.values.bytes[column.span(row)]));
      } else {
        to.values.columns[number].set(index, kind, column.bits(row));
      }
    }
  }
  /// Takes replies a column at a time, and gives their triggers' indexes. Returns false, having taken none,
  /// unless all are short answers that were met at once, for triggers of this batch.
  bool take_first_replies(std::size_t need, const Replies& replies, Selection& indexes);
  /// Takes an answer that has come by itself.
  void set_answer(std::size_t index, std::size_t need, const Answer& answer, std::string_view cells);
  /// The same for one that was saved or written, with its values as JSON. Throws a Failure if they do not
  /// fit.
  void set_answer_json(std::size_t index, std::size_t need, const Answer& answer, std::string_view json);
  /// The answer is on its way from a store, or from the look-ups of a deferred need.
  void set_fetching(std::size_t index, std::size_t need) { answers_[need].outcomes[index].fetched = true; }
  void release(std::size_t index) {
    slots_[index].released = true;
    --held_;
  }

  /// For when the rules, and so the fields that they read, have changed.
  void read_fields_again(KnownTriggerMaker& maker);

  /// A few triggers that wait long must not keep their whole batch in memory.
  bool is_sparse() const { return held_ > 0 && 4 * held_ <= size() && size() >= 32; }
  void compact();
  /// Until this or `compact` is called, `oldest` may be that of a trigger that has been released.
  void find_oldest();

 private:
  void set_outcome(std::size_t index, AnswerColumns& to, AnswerOutcome outcome, EventTime as_of) {
    to.outcomes[index] = outcome;
    to.as_of[index] = as_of;
    slots_[index].degraded |= outcome.degraded();
    --slots_[index].open;
  }
  std::size_t search(std::uint64_t ticket) const;
  Span keep(std::size_t need, std::string_view text);

  const Topology* topology_;
  NeedRange needs_;
  TriggerBatch batch_;
  Buffer<Parent> parents_;
  std::uint64_t first_ticket_;
  Buffer<std::uint64_t>
      tickets_;  ///< Empty while they are consecutive, which is until the batch is compacted.
  Buffer<Slot> slots_;
  Buffer<ArrivalTime> deadlines_;  ///< Empty until a trigger has one.
  std::vector<AnswerColumns> answers_;
  /// One large row may answer all the triggers of a batch, so its text is kept once. By need and hash.
  absl::flat_hash_map<std::pair<std::size_t, std::uint64_t>, Span> large_texts_;
  Return returned_;
  bool has_chains_ = false;
  std::size_t held_;
  EventTime oldest_;
};

}  // namespace tidegate
