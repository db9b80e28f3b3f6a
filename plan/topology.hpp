#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace tidegate {

/// How a pipeline is run. Only `from` and `to` can change a `complete` answer, by leaving it out.
struct GateOptions {
  std::size_t shards = 16;    ///< A run chooses by its threads, and a state keeps its own.
  bool backfill = false;      ///< Every need waits as `complete`, without deadline or `max_lag`.
  bool recorded = false;      ///< Recorded traffic: there is never a backlog, and a restart stops the clock.
  bool durable = false;       ///< Changes are journalled for snapshots.
  bool strict = false;        ///< A partition stops at its first reject.
  bool always_hold = false;   ///< For tests: every trigger goes through its key's actor.
  bool reads_stores = false;  ///< A store has no past, so a replay does without it.
  bool publish_watermarks = false;  ///< Published features carry watermark records.
  /// In a cluster, the one shard that this gate runs. Other tasks run the rest.
  std::optional<std::size_t> task;
  EventTime from = EventTime::min();
  EventTime to = EventTime::max();  ///< Only triggers with `from <= time < to` are decided.
};

inline bool involves_notification(Until until) {
  return until == Until::ingested || until == Until::either;
}

/// A need as it runs, numbered across all triggers.
struct Need {
  const NeedPlan* plan = nullptr;
  std::size_t trigger = 0;
  std::size_t source = 0;  ///< Its feature's.
  Until until = Until::complete;
  std::optional<Duration> max_lag;
  bool waits_out_backlog = true;
  bool reads_store = false;
  bool own_stream = false;  ///< Its feature is computed from the trigger's source.
  std::size_t match = 0;    ///< An index into its feature's `matches`, if it has a `match`.

  bool awaits_notification() const { return involves_notification(until); }
  /// How far from the trigger's time its oldest read lies.
  Duration oldest_read_offset() const;
};

/// What a feature's history is made of. Each keeps no more than its changelog mode calls for.
enum class HistoryShape : std::uint8_t {
  latest,    ///< The versions of one row for each key.
  window,    ///< Rows that are never changed, to aggregate.
  table,     ///< For each key, the versions of each primary key.
  multiset,  ///< For each key, the additions and removals of each distinct row.
};

struct FeatureLayout {
  HistoryShape shape = HistoryShape::latest;
  bool sliced = false;
  bool has_table_stage = false;  ///< A row can move between keys, so it is first tracked by primary key.
  bool notifies = false;         ///< A need without `match` waits for its notifications.
  std::vector<std::vector<std::string>> matches;  ///< The record fields of each distinct `match`, sorted.
};

/// Whether a feature's values live in a store. With `values = []` it only gates.
inline bool has_stored_values(const FeaturePlan& feature) {
  return feature.store && !(feature.values && feature.values->empty());
}

FeatureLayout feature_layout(const Plan& plan, std::size_t feature);

/// A plan and what follows from it. Immutable; it outlives every actor.
struct Topology {
  Topology(Plan validated, GateOptions how);
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;

  Duration timeout(std::size_t trigger) const {
    return options.backfill ? forever : plan.triggers[trigger].timeout;
  }

  bool runs_shard(std::size_t shard) const { return options.task.value_or(shard) == shard; }

  Plan plan;
  GateOptions options;
  std::vector<Need> needs;
  std::vector<std::size_t> first_need;  ///< For each trigger.
  std::vector<FeatureLayout> features;
};

/// A released answer of the feature is read again for records that are visible up to this much later.
Duration correction_window(const Topology& topology, const FeaturePlan& feature);

}  // namespace tidegate
