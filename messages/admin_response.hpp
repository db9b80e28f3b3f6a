#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "base/time.hpp"
#include "base/time_span.hpp"
#include "messages/erasure.hpp"
#include "messages/trial.hpp"

// The response to an AdminRequest, and its rows. The names in TIDEGATE_FIELDS become the members of the HTTP
// API's JSON, so renaming one changes that API.
//
// Ids, keys and slices are users' plain text, which may hold control characters; a key of several fields is
// joined by `/`. Members that end in `_json` hold JSON. A time at minus infinity means "nowhere yet", and one
// at plus infinity "ended". Counts start from zero with each run.
namespace tidegate {

/// The number of a cluster's task; absent outside a cluster.
using TaskNumber = std::optional<std::uint64_t>;

struct Health {
  bool ready = false;    ///< The node has recovered, and has read the backlog that it found at start-up.
  std::string why_not;   ///< Why the node is not ready; empty if it is.
  bool stopped = false;  ///< The response comes from a state directory, not a running node.
  std::string pipeline;  ///< The path of the pipeline's file.
  Duration uptime{0};
  std::uint64_t held = 0, held_limit = 0;
  bool at_held_limit = false;  ///< This and the next three members describe back-pressure.
  bool sink_is_behind = false;
  std::uint64_t unwritten_bytes = 0, chunks_under_way = 0;
  std::uint64_t state_bytes = 0;  ///< The size of the state on disk.
  std::uint64_t checkpoints = 0;
  Duration checkpoint_time{0};  ///< The total time that checkpoints have taken.
  TIDEGATE_FIELDS(ready, why_not, stopped, pipeline, uptime, held, held_limit, at_held_limit, sink_is_behind,
                  unwritten_bytes, chunks_under_way, state_bytes, checkpoints, checkpoint_time)
};

/// What a feature's history or a trigger's held ones take, or a whole process.
struct MemoryInfo {
  std::string kind;  ///< `feature`, `trigger` or `process`.
  std::string name;  ///< For a process, empty or its node's.
  std::uint64_t memory_bytes = 0;
  std::uint64_t disk_bytes = 0;   ///< What does not fit in memory.
  std::uint64_t limit_bytes = 0;  ///< Only of a process.
  TIDEGATE_FIELDS(kind, name, memory_bytes, disk_bytes, limit_bytes)
};

struct SourceInfo {
  std::string source;
  std::uint64_t records = 0, late = 0, rejected = 0, duplicates = 0;
  double per_second = 0;  ///< Averaged over the last few seconds, as every rate here is.
  bool paused = false;
  TIDEGATE_FIELDS(source, records, late, rejected, duplicates, per_second, paused)
};

inline constexpr std::array<const char*, 7> partition_states{"current", "stalled",     "behind", "paused",
                                                             "idle",    "unreachable", "ended"};

struct PartitionInfo {
  std::string source;
  std::uint64_t partition = 0;
  std::string name;   ///< The file or topic that the partition belongs to.
  std::string state;  ///< One of `partition_states`, or `stopped`.
  std::int64_t position = -1;
  EventTime seen, watermark;  ///< `watermark` is that of the partition's slowest slice.
  std::uint64_t unread = 0;   ///< Bytes of a file; 0 for a topic.
  TaskNumber task;
  TIDEGATE_FIELDS(source, partition, name, state, position, seen, watermark, unread, task)
};

/// The progress of one slice of a feature: the newest event time seen, the watermark, and the newest time
/// published. Each lag is how far that time is behind the clock, and is absent if the time is infinite.
struct SliceInfo {
  std::string feature, source, slice;  ///< `slice` is empty in a source without slices.
  EventTime seen, complete, published;
  std::optional<Duration> seen_lag, complete_lag, published_lag;
  std::optional<Duration> max_lag;       ///< The lag at which the slice's alert opens.
  std::optional<std::uint64_t> held_by;  ///< The partition with the least watermark.
  std::string alert_owner;               ///< Empty unless an alert is open.
  TIDEGATE_FIELDS(feature, source, slice, seen, complete, published, seen_lag, complete_lag, published_lag,
                  max_lag, held_by, alert_owner)
};

struct RuleCount {
  std::string rule;
  std::uint64_t fired = 0;  ///< The decisions in which it was true.
  TIDEGATE_FIELDS(rule, fired)
};

struct TriggerInfo {
  std::string trigger;
  Duration timeout{0};  ///< May be `forever`.
  std::uint64_t held = 0, decisions = 0, degraded = 0;
  Duration oldest_held{0};  ///< How long ago the oldest held trigger was read.
  double per_second = 0;
  std::vector<RuleCount> rules;
  TIDEGATE_FIELDS(trigger, timeout, held, decisions, degraded, oldest_held, per_second, rules)
};

/// The upper bounds of a wait histogram's buckets, in milliseconds. One more bucket counts longer waits.
inline constexpr std::array<std::int64_t, 16> wait_bounds_ms{
    1, 5, 10, 25, 50, 100, 250, 500, 1000, 2000, 3000, 5000, 10000, 30000, 60000, 300000};

struct NeedInfo {
  std::string trigger, need, feature;
  Duration timeout{0};
  std::uint64_t open = 0;               ///< Held triggers that lack this answer.
  std::vector<std::uint64_t> statuses;  ///< Counts of released answers, indexed like `status_names`.
  /// The same answers, indexed like `wait_names`, which includes timeouts.
  std::vector<std::uint64_t> waits;
  /// A histogram of the time from reading a trigger to this need's answer. It is not cumulative.
  std::vector<std::uint64_t> buckets;
  double waited_seconds = 0;  ///< The sum of the times in `buckets`.
  /// Some slices for which it has given up or is still waiting, and that their source may never have had.
  std::vector<std::string> awaited_slices;
  TIDEGATE_FIELDS(trigger, need, feature, timeout, open, statuses, waits, buckets, waited_seconds,
                  awaited_slices)
};

struct Detail {
  std::string name, value;
  TIDEGATE_FIELDS(name, value)
};

/// One actor. A response lists them by `order`, which puts each parent before its children.
struct ActorInfo {
  std::string name;    ///< KIND/OWNER/NUMBER, KIND/NUMBER, `sink`, or trigger_key/TRIGGER/KEY.
  std::string kind;    ///< watermark_source, table_stage, feature_partition, publisher, trigger_router,
                       ///< trigger_key or sink.
  std::string parent;  ///< A trigger key's router; else empty.
  std::uint64_t order = 0;
  std::optional<std::uint64_t> mailbox;  ///< Messages waiting; absent if the actor did not reply in time.
  std::vector<Detail> details;
  TaskNumber task;
  TIDEGATE_FIELDS(name, kind, parent, order, mailbox, details, task)
};

/// One need of a held trigger. The members from `waits_for` to `reason` are set only while it has no answer.
struct HeldNeed {
  std::string need, feature, source, key, slice, until;
  EventTime read_time;
  std::string answer_json;  ///< Empty while the need has no answer.
  std::string waits_for;    ///< `watermark`, `notification`, `backlog`, `store`, `key` (from another need) or
                            ///< `answer` (it is under way).
  EventTime watermark;
  std::optional<Duration> short_by;  ///< Absent if the watermark is nowhere yet, or does not matter.
  std::optional<std::uint64_t> partition;
  std::string partition_name;
  std::string owner;    ///< Whom to page: `source`, `publisher` or `tidegate`.
  std::string contact;  ///< The pipeline's `page` entry for that owner, if any.
  std::string reason;   ///< One sentence.
  TaskNumber task;      ///< The task that runs the key's shard.
  TIDEGATE_FIELDS(need, feature, source, key, slice, until, read_time, answer_json, waits_for, watermark,
                  short_by, partition, partition_name, owner, contact, reason, task)
};

/// One rule, as it applies to one trigger.
struct RuleInfo {
  struct Read {
    std::string name;
    std::string value_json;  ///< Empty while it rests on a need that has no answer.
    TIDEGATE_FIELDS(name, value_json)
  };

  std::string rule, when, then;
  bool shadow = false;
  std::string result_json;  ///< `true`, `false` or `null`. Empty while it rests on a need that has no answer.
  std::vector<Read> reads;  ///< What it reads, and then what the derived values among those read.
  TIDEGATE_FIELDS(rule, when, then, shadow, result_json, reads)
};

struct HeldTrigger {
  std::string trigger, id, key;
  std::uint64_t partition = 0;
  std::int64_t position = 0;
  EventTime time;
  ArrivalTime read_at;
  Duration waited{0};
  Duration timeout{0};
  std::optional<Duration> time_left;  ///< Absent with no timeout, or while a backlog keeps it from running.
  std::vector<HeldNeed> needs;
  std::vector<RuleInfo> rules;  ///< Only for `why`.
  TaskNumber task;
  TIDEGATE_FIELDS(trigger, id, key, partition, position, time, read_at, waited, timeout, time_left, needs,
                  rules, task)
};

struct RecentDecision {
  std::string trigger, id;
  Duration waited{0};
  std::string need;         ///< The need that was answered last; empty if the trigger has none.
  std::string released_by;  ///< That need's `wait`.
  std::string reason;       ///< One sentence.
  std::string decision_json;
  std::string verdict;
  std::vector<RuleInfo> rules;
  TIDEGATE_FIELDS(trigger, id, waited, need, released_by, reason, decision_json, verdict, rules)
};

struct VersionInfo {
  EventTime time, visible_from;
  std::string op;  ///< `put`, `retract`, `delete`, or `folded` for rows kept only as their aggregate.
  std::string revision_json;
  std::uint64_t partition = 0;
  std::int64_t position = 0;
  std::string values_json;
  TIDEGATE_FIELDS(time, visible_from, op, revision_json, partition, position, values_json)
};

struct ValueInfo {
  std::string feature, key, slice;
  EventTime at, watermark;
  std::string answer_json;            ///< The answer object, as a decision would have it.
  std::vector<VersionInfo> versions;  ///< At most `limit`, the newest first, including those after `at`.
  std::uint64_t version_count = 0;
  TIDEGATE_FIELDS(feature, key, slice, at, watermark, answer_json, versions, version_count)
};

/// One checkpoint. A response lists the newest first.
struct CheckpointInfo {
  std::uint64_t number = 0;
  ArrivalTime taken_at;
  Duration took{0};
  std::uint64_t bytes = 0;
  TaskNumber task;
  TIDEGATE_FIELDS(number, taken_at, took, bytes, task)
};

/// One alert. A response lists the open ones first, and then those that closed most recently. Checkpoints
/// store this struct too, so its fields are part of the state format.
struct AlertInfo {
  std::string alert, feature, source, slice;
  std::string owner, contact, reason;
  bool open = true;
  ArrivalTime opened_at, closed_at;
  TIDEGATE_FIELDS(alert, feature, source, slice, owner, contact, reason, open, opened_at, closed_at)
};

/// A partition that has changed since it was final.
struct ChangedPartition {
  std::string partition;  ///< Its name, as in a folder.
  EventTime from, to;
  EventTime changed_at;  ///< The last time that it did.
  std::string cause;     ///< `late`, `repair` or `backfill`.
  TIDEGATE_FIELDS(partition, from, to, changed_at, cause)
};

/// The progress of one `[finalize]` table.
struct FinalizeInfo {
  std::string table;
  EventTime watermark;  ///< The watermark that the table's readers can see.
  std::uint64_t late_commits = 0;
  std::string slowest_slice;
  std::string fault;  ///< Why the last use of the catalog failed; empty if it succeeded.
  /// The time partitions before the output folder begins, and those that are incomplete.
  std::vector<TimeSpan> lacking;
  EventTime slowest_watermark;       ///< How far `slowest_slice` lets the table come.
  std::vector<std::string> retired;  ///< The slices that no longer count.
  std::vector<TimeSpan> forced;      ///< The times that were declared final by hand.
  std::vector<ChangedPartition> changed;
  std::uint64_t unwritten_bytes = 0;  ///< Of the rows that wait for their files.
  std::uint64_t rescued_rows = 0;     ///< Rows with a value that did not fit its column.
  TIDEGATE_FIELDS(table, watermark, late_commits, slowest_slice, fault, lacking, slowest_watermark, retired,
                  forced, changed, unwritten_bytes, rescued_rows)
};

/// The recent rejects of one source that have one cause.
struct RejectGroup {
  struct Sample {
    std::int64_t partition = 0, position = 0;
    std::string reason, raw;
    TIDEGATE_FIELDS(partition, position, reason, raw)
  };
  static constexpr std::size_t max_samples = 3;

  std::string source;
  std::string cause;   ///< Their reason, without what differs from one record to the next.
  std::string advice;  ///< Names the setting that would help.
  std::uint64_t count = 0;
  std::vector<Sample> samples;  ///< The newest first.
  TIDEGATE_FIELDS(source, cause, advice, count, samples)
};

/// What a page needs to know of the pipeline to draw it, and to ask about it.
struct Outline {
  struct Source {
    std::string source;
    std::string from;     ///< The trigger that it is made from, if any.
    std::string slice;    ///< The field.
    std::string contact;  ///< An alert's `page` entry for its owner.
    TIDEGATE_FIELDS(source, from, slice, contact)
  };
  struct Feature {
    std::string feature, source;
    std::vector<std::string> key;
    TIDEGATE_FIELDS(feature, source, key)
  };
  struct Trigger {
    std::string trigger, source;
    std::vector<RuleInfo> rules;
    TIDEGATE_FIELDS(trigger, source, rules)
  };

  std::vector<Source> sources;
  std::vector<Feature> features;
  std::vector<Trigger> triggers;
  bool has_alerts = false;
  std::string contact;  ///< An alert's `page` entry for whoever runs tidegate.
  TIDEGATE_FIELDS(sources, features, triggers, has_alerts, contact)
};

/// Recent lines of one output.
struct TapPage {
  std::vector<std::string> lines;      ///< JSON, without newlines.
  std::vector<std::uint64_t> cursors;  ///< One for each task, to pass in the next request.
  std::uint64_t missed_bytes = 0;      ///< The size of the lines since the cursor that are no longer kept.
  TIDEGATE_FIELDS(lines, cursors, missed_bytes)
};

struct HotKey {
  std::string trigger, key;
  double per_second = 0;  ///< Estimated from a sample.
  std::uint64_t held = 0;
  TIDEGATE_FIELDS(trigger, key, per_second, held)
};

struct NodeInfo {
  std::string node;  ///< The node's address.
  bool reachable = true;
  std::vector<std::uint64_t> tasks;
  std::vector<Detail> details;
  TIDEGATE_FIELDS(node, reachable, tasks, details)
};

/// What a cluster's task holds, for the preview of a change.
struct TaskManifest {
  std::uint64_t version = 0;
  std::string manifest, row_sets;  ///< The blocks of those two streams.

  TIDEGATE_FIELDS(version, manifest, row_sets)
};

struct TaskRepair {
  std::uint64_t task = 0;
  std::string report;  ///< A packed `RepairReport`.
  TIDEGATE_FIELDS(task, report)
};

/// Which members are filled depends on the request's kind; see `AdminRequest::Kind`.
struct AdminResponse {
  enum class Fault : std::uint8_t {
    none,
    not_found,    ///< No such id, actor, feature, source or output.
    invalid,      ///< The request is malformed, or does not apply to this node.
    unavailable,  ///< The node is starting or stopping, or did not answer in time.
  };

  Fault fault = Fault::none;
  std::string error;               ///< With a fault, a sentence for the user.
  std::vector<std::string> notes;  ///< What is missing from this response, and why.
  ArrivalTime now;
  std::uint64_t total = 0;  ///< The number of rows on all pages together.

  Health health;
  std::vector<SourceInfo> sources;
  std::vector<PartitionInfo> partitions;
  std::vector<SliceInfo> slices;
  std::vector<TriggerInfo> triggers;
  std::vector<NeedInfo> needs;
  std::vector<ActorInfo> actors;
  std::vector<HeldTrigger> held;
  std::vector<RecentDecision> decided;
  std::optional<ValueInfo> value;
  std::vector<CheckpointInfo> checkpoints;
  std::vector<AlertInfo> alerts;
  std::vector<FinalizeInfo> finalized;  ///< For `status`, and for `watermarks` without a name.
  TapPage tapped;
  std::vector<HotKey> hot_keys;
  std::vector<NodeInfo> nodes;  ///< Only in a cluster.
  std::vector<TrialAnswer> trial_answers;
  ErasureReport erased;
  std::vector<TaskManifest> manifests;
  std::vector<TaskRepair> repairs;
  std::vector<MemoryInfo> memory;
  std::vector<RejectGroup> rejects;
  std::optional<Outline> outline;

  static AdminResponse failed(Fault fault, std::string error) {
    return {.fault = fault, .error = std::move(error)};
  }

  TIDEGATE_FIELDS(fault, error, notes, now, total, health, sources, partitions, slices, triggers, needs,
                  actors, held, decided, value, checkpoints, alerts, finalized, tapped, hot_keys, nodes,
                  trial_answers, erased, manifests, repairs, memory, rejects, outline)
};

}  // namespace tidegate
