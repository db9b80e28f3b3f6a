#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "plan/erasures.hpp"
#include "plan/plan.hpp"
#include "plan/row_columns.hpp"
#include "plan/task_layout.hpp"

namespace tidegate {

class MemoryBudget;

/// How a pipeline is run. No option changes a `complete` answer, though `from` and `to` can leave one out.
struct GateOptions {
  /// A new run chooses this by its thread count; a state keeps the number that it began with.
  std::size_t shards = 16;
  bool backfill = false;  ///< Every need waits as `complete`, without deadline or `max_lag`.
  /// Recorded traffic is replayed: there is never a backlog, and a restart stops the clock.
  bool recorded = false;
  bool durable = false;      ///< Changes of state are journalled for checkpoints.
  bool strict = false;       ///< A partition stops at its first reject.
  bool always_hold = false;  ///< For tests: every trigger goes through its key's actor.
  /// Values are read from stores. A store has no history, so a replay does not read it.
  bool reads_stores = false;
  bool publish_watermarks = false;  ///< Published features carry watermark records.
  /// In a cluster, the one shard that this gate runs. Other tasks run the rest.
  std::optional<std::size_t> task;
  EventTime from = EventTime::min();
  EventTime to = EventTime::max();  ///< Only triggers with `from <= time < to` are decided.
  /// The features whose rows a state already holds. They stay in the row sets that they were built in.
  SavedRowSets saved_row_sets;
  /// Off in a cluster that was made before features shared rows, since all its tasks must form the same row
  /// sets.
  bool shares_rows = true;
  bool is_live = false;  ///< It is a `run`, so `history` has no triggers, and `start = "latest"` applies.
  /// One for each version of a cluster's pipeline, the present one last. Empty until it is first changed.
  std::vector<TaskLayout> layouts;
  Erasures erasures;
  std::shared_ptr<MemoryBudget> memory;  ///< Null keeps everything in memory.

  std::size_t version() const { return layouts.empty() ? 0 : layouts.size() - 1; }
};

inline bool involves_watermark(Until until) {
  return until == Until::complete || until == Until::either;
}

inline bool involves_notification(Until until) {
  return until == Until::ingested || until == Until::either;
}

/// A need with the GateOptions applied. Needs are numbered across all triggers.
struct Need {
  const NeedPlan* plan = nullptr;
  std::size_t trigger = 0;
  std::size_t source = 0;  ///< The source of the need's feature.
  Until until = Until::complete;
  std::optional<Duration> max_lag;
  bool waits_out_backlog = true;
  bool reads_store = false;
  bool own_stream = false;  ///< Its feature is computed from the trigger's source.
  /// Its feature is computed from a source that is made `from` a trigger of the trigger's own source.
  bool own_stream_via_trigger = false;
  /// Its key comes from other answers or from a list, so the router makes its look-ups, in batches of their
  /// own.
  bool is_deferred = false;
  bool is_list = false;      ///< It has a look-up for each element of a list.
  bool feeds_chain = false;  ///< Another need's key comes from its answer.
  std::size_t lookup = 0;    ///< An index into its trigger's `lookups`.
  std::size_t match = 0;     ///< An index into its feature's `matches`, if it has a `match`.

  bool awaits_notification() const { return involves_notification(until); }
  /// The earliest time that the need reads, relative to the trigger's time.
  Duration oldest_read_offset() const;
};

/// The structure of a feature's history. Each keeps no more than its changelog mode calls for.
enum class HistoryShape : std::uint8_t {
  latest,    ///< The versions of one row for each key.
  window,    ///< Append-only rows, to aggregate.
  table,     ///< For each key, the versions of each primary key.
  multiset,  ///< For each key, the additions and removals of each distinct row.
};

/// How a feature is stored and routed, which follows from its plan and from the needs that read it.
struct FeatureLayout {
  HistoryShape shape = HistoryShape::latest;
  bool sliced = false;
  bool has_table_stage = false;  ///< A row can move between keys, so it is first tracked by primary key.
  bool notifies = false;         ///< A need without `match` waits for its notifications.
  std::vector<std::vector<std::string>> matches;  ///< The record fields of each distinct `match`, sorted.
  std::size_t row_set = 0;
  std::size_t member = 0;  ///< Its place among the row set's features.
  /// Its answers have one column, whose value is the whole of `values`: a record, or what a store holds.
  bool is_whole_value = false;
  /// Otherwise they have a column for each of these, which is the JSON that goes before its value.
  std::vector<std::string> labels;

  std::size_t width() const { return is_whole_value ? 1 : labels.size(); }
};

/// Rows that are kept once for several features. Aggregates of one source, key and filter share them,
/// whatever their windows, provided that they are built together: they must agree on how far the source has
/// been read.
struct RowSet {
  std::string name;  ///< For the state. It outlives the feature that it was taken from.
  std::size_t source = 0;
  std::size_t group = 0;
  std::vector<std::size_t> features;
  std::vector<RowColumn> columns;  ///< Empty unless its features have aggregates.
  FeatureLayout layout;            ///< That of its first feature, with the notifications of all.
};

/// The row sets of one source and key. Each shard of a group is one actor.
struct HistoryGroup {
  std::vector<std::size_t> row_sets;
};

/// The needs of one trigger that read one history group by the same fields, so that one ask serves them all.
/// A deferred need is in none.
struct LookupPlan {
  std::size_t group = 0;
  std::vector<std::string> key;  ///< With the slice first, if there is one.
  std::vector<std::uint32_t> needs;
};

/// Whether a feature's values live in a store. With `values = []` there are none, and the feature only holds
/// triggers back.
inline bool has_stored_values(const FeaturePlan& feature) {
  return feature.store && !(feature.values && feature.values->empty());
}

/// All but the feature's place in a row set.
FeatureLayout feature_layout(const Plan& plan, std::size_t feature);

/// A plan, the options of the run, and what is derived from both. It outlives every actor. Only new rules and
/// erasures change it, while no actor runs.
struct Topology {
  Topology(Plan validated, GateOptions how);
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;

  Duration timeout(std::size_t trigger) const {
    return options.backfill ? forever : plan.triggers[trigger].timeout;
  }

  bool runs_shard(std::size_t shard) const { return options.task.value_or(shard) == shard; }

  /// Whether it runs the shard of the key with this hash.
  bool has_key(std::uint64_t hash) const;
  /// The task that reads a source's partition, and holds the triggers in it.
  std::size_t task_of_partition(std::size_t source, std::size_t partition) const;
  std::size_t task_of_publisher(std::size_t feature) const;
  /// The task that runs the table stage of a feature's row set.
  std::size_t task_of_table_stage(std::size_t feature) const;
  /// The task that writes a table, or that reads its snapshots.
  std::size_t task_of_finalized(std::size_t table) const;

  /// Takes the derived values and rules of a plan that differs in nothing else, and the fields that they
  /// name.
  void take_rules(const Plan& changed);

  const RowSet& row_set_of(std::size_t feature) const { return row_sets[features[feature].row_set]; }
  /// The features of a row set have its source, key and filter in common, so any one tells those.
  const FeaturePlan& first_feature(const RowSet& rows) const { return plan.features[rows.features.front()]; }

  /// As `GateOptions::saved_row_sets`, which then gives the same row sets again.
  SavedRowSets describe_row_sets() const;

  Plan plan;
  GateOptions options;
  std::vector<Need> needs;
  std::vector<std::size_t> first_need;  ///< For each trigger, the index of its first need in `needs`.
  std::vector<std::size_t> first_rule;  ///< Likewise, where rules are numbered across all triggers.
  std::vector<FeatureLayout> features;
  std::vector<RowSet> row_sets;
  std::vector<HistoryGroup> groups;
  std::vector<std::vector<LookupPlan>> lookups;  ///< For each trigger.
};

/// How long after its read time a released answer of the feature can be corrected: it is read again for
/// records that become visible within this span. Zero without a `corrections` output.
Duration correction_window(const Topology& topology, const FeaturePlan& feature);

}  // namespace tidegate
