#pragma once

#include <absl/container/flat_hash_map.h>

#include "messages/watches.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Gathers the answers for the waiting triggers of one key.
class Gatherer {
 public:
  /// An `eager` one hands on each answer at once, so that the router can tell how long each need took.
  Gatherer(const Topology& topology, bool eager) : topology_(topology), eager_(eager) {}

  /// A trigger with one open need has nothing to gather, so its key need not hear of it beforehand.
  static bool needs_hold_message(Hold hold) { return hold.open_needs > 1; }
  void hold(Hold hold) {
    if (needs_hold_message(hold)) waiting_[hold.ticket].open = hold.open_needs;
  }

  /// Adds the answers that it is time to hand to the router to `out`.
  void take(const Wakeup& wakeup, AnswerBatch& out) {
    const Answer& answer = wakeup.answer;
    const Need& need = topology_.needs[answer.id.need];
    // A deferred need's look-ups have tickets of their own.
    const auto found = need.is_deferred ? waiting_.end() : waiting_.find(answer.id.ticket);
    if (found == waiting_.end()) return out.add(answer, wakeup.bytes);
    Waiting& trigger = found->second;
    trigger.gathered.add(answer, wakeup.bytes);
    --trigger.open;
    // Only the router's ledger is saved, so an answer that asking again might not repeat goes there now.
    // One that a store has to complete goes too, as does one that another look-up waits for.
    const bool repeatable =
        answer.wait == Wait::complete && need.until == Until::complete && !need.reads_store;
    if (trigger.open > 0 && repeatable && !eager_ && !need.feeds_chain) return;
    const AnswerBatch gathered = std::exchange(trigger.gathered, {});
    for (const Answer& one : gathered.answers) out.add(one, gathered.bytes);
    if (trigger.open == 0) waiting_.erase(found);
  }

 private:
  struct Waiting {
    std::uint32_t open = 0;
    AnswerBatch gathered;
  };

  const Topology& topology_;
  bool eager_;
  absl::flat_hash_map<std::uint64_t, Waiting> waiting_;
};

}  // namespace tidegate
