#pragma once

#include <array>
#include <deque>
#include <queue>
#include <set>
#include <string>
#include <vector>

#include "actors/trigger/decided_events.hpp"
#include "actors/trigger/decider.hpp"
#include "actors/trigger/deferred_lookups.hpp"
#include "actors/trigger/flaw_reporter.hpp"
#include "actors/trigger/known_triggers.hpp"
#include "actors/trigger/ledger.hpp"
#include "actors/trigger/parked_triggers.hpp"
#include "actors/trigger/releases.hpp"
#include "actors/trigger/router_metrics.hpp"
#include "formats/decision_encoder.hpp"
#include "messages/router_status.hpp"
#include "messages/store_reads.hpp"
#include "messages/watches.hpp"

namespace tidegate {

/// What a router has to send. Its owner empties it after every call.
struct RouterOutbox {
  struct Asks {
    std::size_t shard;
    AskBatch batch;
  };
  /// Two keys with one hash share an actor, which changes no answer.
  struct KeyName {
    std::size_t trigger;
    std::uint64_t hash;
  };
  struct NewHold {
    KeyName name;
    Hold hold;
    absl::InlinedVector<Watch, 1> watches;
  };
  struct Expiry {
    std::size_t shard;
    NeedId id;
  };

  std::vector<Asks> asks;
  std::vector<NewHold> holds;
  std::vector<KeyName> unholds;  ///< One for each trigger that has left its key's actor.
  std::vector<Expiry> expiries;
  std::vector<StoreRead> store_reads;
  OutputBatch decisions;
  OutputBatch diverted;
  OutputBatch rejects;
  Releases releases;
};

/// One shard's triggers, from when they are read to their decisions. It asks for every need in batches,
/// hands a trigger to its key's actor only if it really has to wait, and keeps the deadlines.
class Router {
 public:
  Router(const Topology& topology, std::size_t shard, DecisionObserver observe = nullptr);

  RouterOutbox& outbox() { return outbox_; }
  DecidedEvents& decided_events() { return decided_events_; }
  const RouterStatus& status() const { return status_; }
  const Counters& counters() const { return counters_; }
  const Ledger& ledger(std::size_t trigger) const { return triggers_[trigger].queue.ledger; }
  const ParkedTriggers& parked(std::size_t trigger) const { return *triggers_[trigger].parked; }
  /// A parked batch as it would be held, for a report.
  HeldBatch show_parked(std::size_t trigger, const ParkedBatch& parked) const;
  /// The look-ups that are under way for a deferred need.
  const Ledger& lookups_of(std::size_t need) const { return queue_of_[need]->ledger; }
  const Decider& decider(std::size_t trigger) const { return *triggers_[trigger].decider; }
  FlawReporter& flaws() { return flaws_; }
  /// Null until `enable_metrics`.
  const RouterMetrics* metrics() const { return metrics_.get(); }
  void enable_metrics() { metrics_ = std::make_unique<RouterMetrics>(topology_); }

  /// For outputs whose writers read no labels.
  void omit_labels() { wants_labels_ = false; }
  /// The console shows decisions as JSON, whatever their output's format.
  void keep_json() { wants_json_ = true; }

  void add(TriggerBatch batch, ArrivalTime now);
  /// Takes the first replies to its asks.
  void reply(const ReplyBatch& batch, ArrivalTime now);
  /// Takes the answers that trigger keys have gathered, or that stores have given.
  void answer(const AnswerBatch& batch, ArrivalTime now);
  /// Fires the deadlines that are due, and asks for restored triggers. The deadlines of the `postponed`
  /// triggers are looked at again in a moment instead.
  void tick(ArrivalTime now, const std::set<std::size_t>& postponed = {});
  /// Takes back some of the parked triggers that are due, or that there is room for. While the outputs are
  /// `full`, it looks again in a moment instead.
  void unpark(ArrivalTime now, bool full);
  /// Whether its outbox has filled up. It then decides nothing more until `resume`.
  bool is_paused() const { return paused_; }
  void resume(ArrivalTime now);
  /// Frees what released triggers took, and brings `status` up to date. One call serves many of the above.
  void settle();

  /// Call once the topology has new rules. The triggers that it holds are decided by those.
  void take_new_rules();
  /// How many held triggers have an erased value in their events. The next `save` writes only the held ones.
  std::size_t count_erased();

  void save(Snapshot& snapshot);
  /// Holds saved triggers again, with the keys that today's pipeline gives them.
  void restore(std::size_t trigger, const std::vector<SavedBatch>& batches, ArrivalTime now);
  /// The same for those that were parked. `amend` may change each batch first.
  void restore_parked(std::size_t trigger, const SavedState& saved,
                      const std::function<void(SavedBatch&)>& amend, ArrivalTime now);

 private:
  using Deadline = std::pair<ArrivalTime, std::uint64_t>;
  /// What waits: the triggers of one kind, or the look-ups of one deferred need.
  struct Queue {
    Ledger ledger;
    std::size_t trigger;
    std::priority_queue<Deadline, std::vector<Deadline>, std::greater<>> deadlines;
    ArrivalTime postponed_until;
    std::unique_ptr<DeferredLookups> deferred;  ///< Null for triggers.
  };

  struct TriggerState {
    Queue queue;
    std::array<std::unique_ptr<DecisionEncoder>, 2> encoders;  ///< For `decisions` and for `diverted`.
    std::unique_ptr<Decider> decider;
    std::unique_ptr<ParkedTriggers> parked;
    std::unique_ptr<MemoryAccount> memory;
    bool may_park = false;
    std::size_t text_bytes = 0;                        ///< For each trigger of its last batch.
    mutable std::unique_ptr<KnownTriggerMaker> maker;  ///< Null until it is needed.
  };

  /// With `is_fresh`, no trigger of the batch has an answer yet.
  void start(HeldBatch& held, bool is_fresh, const Credit& credit, ArrivalTime now);
  void ask_for(HeldBatch& held, std::span<const std::uint32_t> needs, const Credit& credit);
  Ledger::Entry find_held(std::uint32_t need, std::uint64_t ticket);
  /// Returns false, having done nothing, unless the replies can be taken a column at a time.
  bool take_all(const Replies& replies, ArrivalTime now);
  void take(Ledger::Entry entry, const Answer& answer, std::string_view cells, ArrivalTime now);
  /// Decides a trigger that has all its answers, and hands one that has to wait to its key.
  void advance(Ledger::Entry entry, ArrivalTime now);
  /// Answers one of a deferred need's look-ups to its trigger.
  void finish_lookup(Ledger::Entry entry, ArrivalTime now);
  /// Makes the look-ups whose keys have become known, and writes the decisions that are due. Every call that
  /// takes answers ends with this.
  void conclude(ArrivalTime now);
  void start_lookups(HeldBatch& held, SelectionView rows, ArrivalTime now);
  ArrivalTime deadline_of(Ledger::Entry entry, ArrivalTime now) const;
  void expire(Queue& queue, ArrivalTime now);
  void hold(Ledger::Entry entry, ArrivalTime now);
  /// Decisions are written together, so a trigger is only noted until the next `write_decisions`.
  void decide(Ledger::Entry entry, ArrivalTime now);

  // router_decisions.cpp has these.
  void write_decisions(ArrivalTime now);
  /// Returns how many of the decisions it has written.
  std::size_t encode(const DecisionBatch& decisions, OutputBatch& out);
  /// Null if the trigger's decision goes to no output.
  OutputBatch* output_of(const HeldBatch& held, std::size_t index, bool is_degraded);
  void count(const DecisionBatch& decisions, ArrivalTime now, const HeldBatch& held);
  /// Every decided trigger passes here, after its line has been written.
  void release(HeldBatch& held, const DecisionBatch& decisions);

  // router_parking.cpp has these.
  void start_parking(std::size_t trigger, TriggerState& state);
  TriggerBatch remake(std::size_t trigger, const SavedBatch& saved) const;
  void restore_batch(std::size_t trigger, const SavedBatch& saved, ArrivalTime now);
  HeldBatch& admit(TriggerBatch batch);
  void count_memory(TriggerState& trigger);
  /// Whether the process's held triggers take at least so many quarters of their share.
  bool takes_quarters(std::uint64_t quarters) const;
  /// Parks a batch that has not asked yet, if there is no room for it.
  bool park_if_full(HeldBatch& held, ArrivalTime now);
  /// Whether a trigger that has to wait is to be parked, and not handed to its key.
  bool should_park(Ledger::Entry entry, ArrivalTime now) const;
  void park(HeldBatch& held, SelectionView rows, ArrivalTime deadline, ArrivalTime now);
  /// Parks the triggers that `should_park` has chosen since the last call.
  void park_waiting(ArrivalTime now);
  /// When `unpark` has something to do for the trigger.
  ArrivalTime next_unpark(const TriggerState& trigger) const;

  const Topology& topology_;
  std::uint32_t shard_;
  DecisionObserver observe_;
  std::deque<TriggerState> triggers_;
  std::deque<Queue> lookup_queues_;
  std::vector<Queue*> queues_;    ///< Those of triggers, and then those of look-ups.
  std::vector<Queue*> queue_of_;  ///< For each need.
  /// The triggers that have had an answer since the last `conclude`, and have deferred needs.
  std::vector<Ledger::Entry> advanced_;
  std::vector<Ledger::Entry> parking_;  ///< Likewise, those that have to wait and find no room.
  ArrivalTime unparks_from_;
  FlawReporter flaws_;
  std::vector<HeldBatch*> restored_;
  HeldBatch* deciding_ = nullptr;  ///< The batch whose `decided_` rows are not written yet.
  Selection decided_;
  bool paused_ = false;
  bool wants_labels_ = true;
  bool wants_json_ = false;
  Selection replied_;
  std::size_t replies_left_ = 0;  ///< Of the batch that is being taken.
  /// The held triggers, by index in `triggers_` and ticket, whose last answer came during the pause.
  std::deque<std::pair<std::size_t, std::uint64_t>> ready_;
  RouterOutbox outbox_;
  DecidedEvents decided_events_{topology_};
  RouterStatus status_;
  Counters counters_;
  /// The trigger and the name of each rule that `counters_` counts.
  std::vector<std::pair<std::size_t, std::string>> counted_rules_;
  std::unique_ptr<RouterMetrics> metrics_;
};

}  // namespace tidegate
