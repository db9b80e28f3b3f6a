#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "messages/answers.hpp"

// What actors report to the node: the routers' current status, and the totals of a run.
namespace tidegate {

/// The held triggers of one `[triggers.NAME]` table.
struct TriggerLoad {
  std::size_t held = 0;
  EventTime oldest = EventTime::max();  ///< The least time of a held trigger that may still read a feature.
};

/// The held triggers that wait for one need.
struct NeedLoad {
  std::int64_t open = 0;     ///< Held triggers that lack this answer.
  std::int64_t watched = 0;  ///< Those of them that wait in a key's actor.
};

/// A router's current load. The feeder paces its readers by it, and learns from it when the next deadline is
/// due.
struct RouterStatus {
  std::size_t held = 0;
  std::uint64_t decided = 0;
  ArrivalTime next_deadline = ArrivalTime::max();
  std::vector<TriggerLoad> triggers;
  std::vector<NeedLoad> needs;
};

/// A count for each feature, or for each trigger, by its index in the plan.
class CountsByIndex {
 public:
  std::uint64_t of(std::size_t index) const { return index < counts_.size() ? counts_[index] : 0; }
  void add(std::size_t index, std::uint64_t count) {
    if (index >= counts_.size()) counts_.resize(index + 1);
    counts_[index] += count;
  }
  CountsByIndex& operator+=(const CountsByIndex& more) {
    for (std::size_t index = 0; index < more.counts_.size(); ++index) add(index, more.counts_[index]);
    return *this;
  }

 private:
  std::vector<std::uint64_t> counts_;
};

/// Totals since the start of the run, for the summary at its end and for `explain`.
struct Counters {
  struct Outcomes {
    std::array<std::uint64_t, status_names.size()> statuses{};
    std::array<std::uint64_t, wait_names.size()> waits{};
    /// Answers that were `found` without values: no store was read, and the notification carried none.
    std::uint64_t only_gated = 0;
  };

  std::uint64_t decisions = 0;
  std::uint64_t degraded = 0;
  std::uint64_t diverted = 0;
  std::uint64_t flaws = 0;  ///< Decisions whose expressions met a value of the wrong type.
  std::vector<Outcomes> needs;
  CountsByIndex rules;  ///< How often each was true. See `Topology::first_rule`.
  /// Actors post these three at barriers, so they are counted only in a run with state.
  CountsByIndex table_rows, feature_rows, duplicates;

  Counters& operator+=(const Counters& more) {
    decisions += more.decisions;
    degraded += more.degraded;
    diverted += more.diverted;
    flaws += more.flaws;
    rules += more.rules;
    table_rows += more.table_rows;
    feature_rows += more.feature_rows;
    duplicates += more.duplicates;
    needs.resize(std::max(needs.size(), more.needs.size()));
    for (std::size_t need = 0; need < more.needs.size(); ++need) {
      needs[need].only_gated += more.needs[need].only_gated;
      for (std::size_t at = 0; at < status_names.size(); ++at)
        needs[need].statuses[at] += more.needs[need].statuses[at];
      for (std::size_t at = 0; at < wait_names.size(); ++at)
        needs[need].waits[at] += more.needs[need].waits[at];
    }
    return *this;
  }
};

}  // namespace tidegate
