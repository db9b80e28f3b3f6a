#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>

#include "actors/trigger/held_batch.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {

/// The keys that one trigger looks up for a deferred need.
struct DeferredKeys {
  struct Key {
    std::string text;
    std::string match;  ///< The suffix of the notification that it waits for.
  };

  std::vector<std::optional<Key>>
      keys;              ///< One for each element of a list, or else one. A null key is absent.
  bool is_null = false;  ///< The list itself is, so there are no elements.
  std::string flaw;      ///< Why a key cannot be used, if one cannot.
};

/// For each of these triggers, all of whose upstream needs have their answers.
std::vector<DeferredKeys> deferred_keys(const Topology& topology, const DeferredNeed& need,
                                        const HeldBatch& held, SelectionView rows);

/// Makes the look-ups of one deferred need, and joins their answers into those of the triggers.
class DeferredLookups {
 public:
  static constexpr std::size_t max_elements = 1000;

  struct Started {
    TriggerBatch lookups;
    Buffer<HeldBatch::Parent> parents;
    Selection answered;  ///< The triggers that had nothing to look up.
    std::vector<std::pair<std::uint32_t, std::string>> flaws;
  };

  /// Both must outlive it.
  DeferredLookups(const Topology& topology, const DeferredNeed& need) : topology_(topology), need_(&need) {}

  /// For when its trigger's program has been made anew.
  void rebind(const DeferredNeed& need) { need_ = &need; }

  /// Starts on those of the triggers that have not begun and whose keys are known.
  Started start(HeldBatch& held, SelectionView candidates, ArrivalTime now);
  /// Takes the answer to one look-up. Returns whether its trigger now has the need's answer.
  bool finish(const HeldBatch& lookups, std::size_t row, HeldBatch& held, std::size_t index);

 private:
  /// A trigger's answer so far.
  struct Joined {
    Answer answer;
    std::size_t open = 0;
    std::vector<std::string> elements;  ///< For a list, the cells of each. Empty where it has no values.
  };

  bool is_ready(const HeldBatch& held, std::size_t index) const;
  Answer inherited(const HeldBatch& held, std::size_t index) const;
  void add_lookups(const HeldBatch& held, std::uint32_t index, const DeferredKeys& keys, ArrivalTime now,
                   Started& out) const;
  void set_list(HeldBatch& held, std::size_t index, Joined joined) const;

  const Topology& topology_;
  const DeferredNeed* need_;
  absl::flat_hash_map<std::uint64_t, Joined> joined_;  ///< By the trigger's ticket.
  Bytes cells_;
};

}  // namespace tidegate
