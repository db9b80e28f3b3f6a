#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/text_map.hpp"
#include "messages/released_answers.hpp"
#include "plan/topology.hpp"
#include "storage/checkpoint/state_journal.hpp"

namespace tidegate {

/// A released answer, with its value as it was last written.
struct KeptAnswer : ReleasedAnswer {
  ArrivalTime released_at;
  /// For each partition, the last late record that it has taken in.
  std::vector<Position> late_through;
  /// What the rows gave, while the answer is a `stale` that did not look at them.
  std::optional<AnswerValue> ignored;
  /// It is known from its decision's line, and rows that it saw may not have been read again yet.
  bool is_ahead = false;
  std::uint64_t serial = 0;
};

/// The answers that one shard of a feature may yet have to correct, by key and read time.
class KeptAnswers {
 public:
  KeptAnswers(const Topology& topology, std::size_t feature, std::size_t shard);

  std::size_t size() const { return size_; }
  /// In order.
  std::vector<std::string> keys() const;
  /// The least read time of the key's answers; infinite for none.
  EventTime oldest(std::string_view key) const;
  /// The greatest; minus infinity for none.
  EventTime newest(std::string_view key) const;

  void add(KeptAnswer answer);

  /// Calls `update(answer)`, which returns whether it changed it, for those read at `from` or later, until
  /// one `is_past`.
  template <class IsPast, class Update>
  void update(std::string_view key, EventTime from, IsPast is_past, Update update) {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return;
    for (auto next = found->second.lower_bound(from); next != found->second.end(); ++next) {
      if (is_past(next->second)) return;
      if (update(next->second)) journal(next->second);
    }
  }

  template <class IsDone>
  void erase_if(IsDone is_done) {
    for (auto key = by_key_.begin(); key != by_key_.end();) {
      size_ -= std::erase_if(key->second, [&](const auto& entry) {
        if (!is_done(entry.second)) return false;
        if (topology_.options.durable) journal_.add().count(entry.second.serial).flag(false);
        return true;
      });
      const auto visited = key++;
      if (visited->second.empty()) by_key_.erase(visited);
    }
  }

  /// Drops the answers that hold an erased value, which are then never corrected.
  void erase();

  void save(Snapshot& snapshot);
  /// The saved answers whose needs still read the same, to be added again.
  std::vector<KeptAnswer> restore(const SavedState& saved);

 private:
  void journal(const KeptAnswer& answer);
  std::optional<KeptAnswer> unpack(Unpacker& in) const;

  const Topology& topology_;
  std::size_t feature_;
  TextMap<std::multimap<EventTime, KeptAnswer>> by_key_;
  std::size_t size_ = 0;
  std::uint64_t next_serial_ = 0;
  StateJournal journal_;
};

}  // namespace tidegate
