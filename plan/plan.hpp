#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

// A validated pipeline. Defaults are filled in and names are resolved to indexes. Field names are
// dotted paths as the user wrote them; an empty one means that the setting is absent. An expression
// that stands in for a field has a name too: see plan/expression/field_names.hpp.
namespace tidegate {

enum class Format : std::uint8_t { jsonl, csv, msgpack, debezium, avro, protobuf, parquet };
/// Of decisions. All but the first are flat, and `arrow` is the stream that the Python package reads.
enum class OutputFormat : std::uint8_t { jsonl, csv, parquet, avro, arrow };
enum class Changelog : std::uint8_t { append, upsert, retract };
enum class Until : std::uint8_t { complete, ingested, either, caught_up, none };
enum class Upto : std::uint8_t { instant, self, previous };
enum class AggregateFunction : std::uint8_t {
  count,
  sum,
  min,
  max,
  avg,
  distinct,
  stddev,
  variance,
  quantile,
  median,
  first,
  last
};

/// The names of those enumerators in a pipeline file, in the same order.
inline constexpr std::array<std::string_view, 7> format_names{"jsonl", "csv",      "msgpack", "debezium",
                                                              "avro",  "protobuf", "parquet"};
inline constexpr std::array<std::string_view, 3> changelog_names{"append", "upsert", "retract"};
inline constexpr std::array<std::string_view, 5> until_names{"complete", "ingested", "either", "caught_up",
                                                             "none"};
inline constexpr std::array<std::string_view, 3> upto_names{"instant", "self", "previous"};
inline constexpr std::array<std::string_view, 12> aggregate_function_names{
    "count",  "sum",      "min",      "max",    "avg",   "distinct",
    "stddev", "variance", "quantile", "median", "first", "last"};

/// One clause of a `where`.
struct Condition {
  std::string field;
  std::vector<std::string> any_of;  ///< Key texts: see `append_key_text`.
};

/// The settings that only a `debezium` source has.
struct DebeziumRules {
  std::vector<std::string> tables;  ///< Names or wildcard patterns. Empty: the input holds one table.
  std::string heartbeat_table;
  /// The scale of each decimal column, for messages without a schema.
  std::map<std::string, std::int32_t, std::less<>> decimals;
};

/// The encoding and CSV dialect of a source's files. What is not set is detected from the files.
struct TextRules {
  std::string encoding;  ///< In lower case.
  char delimiter = 0;
  char decimal = 0;
  char escape = 0;  ///< What makes a quote in a quoted cell a part of it, beside doubling it.
  std::optional<std::vector<std::string>>
      nulls;                    ///< The unquoted cells that are null, in place of the usual.
  bool guesses_header = false;  ///< For reading a CSV file that no pipeline describes yet.
};

/// A field that the pipeline reads.
struct NamedField {
  /// A field that is used in several ways counts as the last of them in this list.
  enum class Use : std::uint8_t { value, number, key };

  std::string name;
  Use use = Use::value;
  bool is_boolean = false;  ///< The pipeline compares it with `true` or `false`.

  bool operator==(const NamedField&) const = default;
};

/// One entry of a source's `types`.
struct DeclaredType {
  std::string field;
  std::string type;  ///< As `ColumnType::parse` reads it.
};

/// A source's own `dedup`, by which it recognises a resent record without a trigger's `dedup`.
struct SourceDedup {
  std::string id;
  Duration within{0};
};

/// A source's `history`. A source that is made from a trigger has only the `until` of its root.
struct SourceHistory {
  std::vector<std::string> paths;
  std::optional<Format> format;
  EventTime until;  ///< Minus infinity if the source has none.
};

// Few units need these, so each has a header of its own.
struct RedisAccess;
struct RegistryPlan;
struct SchemaFile;

/// A `[sources.NAME]` table.
struct SourcePlan {
  std::string name;
  std::vector<std::string> paths;   ///< Absolute files and globs as given, or `-`.
  std::string kafka;                ///< A topic, instead of `paths`.
  std::optional<std::size_t> from;  ///< A trigger, instead of either: its decided events are the records.
  std::optional<Format> format;     ///< Absent: each file's extension decides.
  std::string time;                 ///< Empty only for `debezium`: the commit time.
  TimeRules time_rules;
  std::optional<Duration> out_of_order;
  Duration max_ahead = std::chrono::minutes{1};
  Duration idle_after = forever;
  std::optional<Duration> max_delay;
  SourceHistory history;
  std::string slice;
  /// The partitions of each slice, by the slice's key text.
  std::map<std::string, std::vector<std::size_t>> slices;
  std::string revision;
  Changelog changelog = Changelog::append;
  std::string op = "op";
  std::vector<std::string> primary_key;
  std::string arrival;
  EventTime complete_from = EventTime::min();
  bool accepts_start =
      false;  ///< `complete_from = "start"`: what the log has lost makes no answer `partial`.
  EventTime complete_until = EventTime::max();
  std::optional<SourceDedup> dedup;
  bool follow = true;
  bool is_landed = false;  ///< A `[finalize]` table takes all its records.
  bool rolled = false;     ///< The matches of a glob are one partition, in the order of their names.
  std::shared_ptr<const RegistryPlan> registry;  ///< The pipeline's `[registry]`, or null.
  std::shared_ptr<const SchemaFile> schema;      ///< Its `schema` and `message`, or null.
  DebeziumRules debezium;
  TextRules text;
  std::map<std::string, std::string> computed;  ///< Its `fields`: the expression of each, by name.
  std::vector<NamedField> fields;
  std::vector<DeclaredType> types;  ///< In the order written.
};

/// Whether a row is known only by its content, so that a retraction takes out one of the equal rows.
inline bool is_keyless_changelog(const SourcePlan& source) {
  return source.changelog == Changelog::retract && source.primary_key.empty();
}

/// One entry of a feature's `aggregates`.
struct Aggregate {
  std::string name;
  AggregateFunction function = AggregateFunction::count;
  std::string field;               ///< Empty for `count()`.
  std::string parameter;           ///< Its second argument, as a JSON number. Empty if it has none.
  std::optional<Duration> window;  ///< One of the feature's `windows`, if it has those.
};

enum class StoreLayout : std::uint8_t { hash, json, feast };

/// Where in Redis a feature's values live.
struct StorePlan {
  std::string host;
  std::uint16_t port = 0;
  std::string user;
  std::string password;
  std::int64_t database = 0;
  std::shared_ptr<const RedisAccess> access;  ///< TLS, Sentinel or Redis Cluster. Null for none of them.
  StoreLayout layout = StoreLayout::hash;
  /// The template of the Redis key: literal texts, between which go the parts of the feature's key that
  /// `key_parts` lists.
  std::vector<std::string> key_texts;
  /// Indexes into the feature's key, of which a slice is the first part.
  std::vector<std::size_t> key_parts;
  std::string time = "$time";  ///< The stored field with the value's event time.
  Duration precision{1};       ///< The precision of the stored time.
  std::string project;         ///< Only for Feast, as are `view` and `entity_types`.
  std::string view;
  std::vector<std::string> entity_types;  ///< For each key field.
  /// A notification without values counts as a value that was found. Set by `sim` and `tune`, which study
  /// timing and read no store.
  bool assumes_found = false;
};

enum class PublishFormat : std::uint8_t { changes, flat, debezium };
inline constexpr std::array<std::string_view, 3> publish_format_names{"changes", "flat", "debezium"};

/// A feature's `publish`.
struct PublishPlan {
  std::string path;  ///< A destination as in OutputsPlan. With `store`, it receives the notifications.
  std::optional<StorePlan> store;
  Changelog changelog = Changelog::upsert;
  PublishFormat format = PublishFormat::changes;
  bool has_tombstones = false;
  bool has_watermarks = true;
};

/// A `[features.NAME]` table.
struct FeaturePlan {
  std::string name;
  std::size_t source = 0;
  std::vector<std::string> key;
  std::optional<std::vector<std::string>> values;  ///< Absent: all fields, unless there are aggregates.
  std::vector<Aggregate> aggregates;               ///< In the order written.
  std::vector<Condition> where;
  std::optional<Duration> window;  ///< With `windows`, the longest of them.
  std::optional<Duration> tumble;
  std::string time_zone;  ///< That of a `tumble`'s days. Empty for UTC.
  std::optional<Duration> ttl;
  std::optional<StorePlan> store;
  std::optional<PublishPlan> publish;
};

/// Pairs each of a record's fields with the trigger's field that it must equal. Sorted by `record_fields`.
struct Match {
  std::vector<std::string> record_fields;
  std::vector<std::string> trigger_fields;
};

/// One entry of a trigger's `needs`.
struct NeedPlan {
  std::string name;
  std::size_t feature = 0;
  std::vector<std::string>
      key;            ///< As many parts as the feature's key: fields, lists, or values of other needs.
  std::string slice;  ///< Set exactly when the feature's source has slices.
  Duration shift{0};
  Upto upto = Upto::instant;
  Until until = Until::complete;
  Duration tolerance{0};
  Match match;
  std::optional<Duration> max_age;
  std::optional<Duration> max_lag;
  bool default_on_timeout = false;
  std::string default_json = "null";  ///< JSON on one line.
};

/// One entry of a trigger's `derive`.
struct DerivedValue {
  std::string name;
  std::string expression;

  bool operator==(const DerivedValue&) const = default;
};

/// One entry of a trigger's `rules`.
struct Rule {
  std::string name;
  std::string when;  ///< An expression.
  std::string then;
  bool shadow = false;  ///< It is listed when it is true, but gives no verdict.
};

/// A `[triggers.NAME]` table.
struct TriggerPlan {
  std::string name;
  std::size_t source = 0;
  std::vector<Condition> where;
  std::string id;                ///< If empty, a trigger's id is PARTITION:POSITION.
  std::vector<std::string> key;  ///< If empty, a trigger's key is its id.
  Duration timeout = std::chrono::seconds{10};
  bool count_backlog = false;
  bool divert_degraded = false;
  Duration expire_after = forever;
  std::optional<Duration> dedup;
  std::vector<NeedPlan> needs;  ///< In the order written, as are the next two.
  std::vector<DerivedValue> derive;
  std::vector<Rule> rules;
  std::string otherwise;  ///< The verdict where no rule gives one. Empty for null.
  std::optional<std::vector<std::string>>
      event;  ///< The fields that a decision shows. Absent: the whole record.
  bool has_output = true;
  EventTime start;  ///< Earlier records are rows only.
  bool starts_at_latest = false;
};

inline constexpr std::string_view topic_prefix = "kafka:";

/// The `[kafka]` table.
struct KafkaPlan {
  std::map<std::string, std::string> settings;  ///< Under librdkafka's names.
  bool at_least_once = false;
};

/// The `[outputs]` table. Each destination is an absolute path, `-` for standard output, `topic_prefix` and a
/// topic, or empty to discard the output.
struct OutputsPlan {
  std::string decisions = "-";
  std::string diverted;
  std::string late;
  std::string rejects;
  std::string corrections;
  std::string alerts;
  std::array<OutputFormat, 2> formats{};  ///< Of `decisions` and of `diverted`.
  bool names_version = false;             ///< Each decision has `Plan::version`.
};

/// The `[limits]` table.
struct Limits {
  /// The most that one field of a key, or an id, may hold.
  static constexpr std::size_t key_bytes = std::size_t{64} << 10U;

  static constexpr std::size_t none = std::numeric_limits<std::int64_t>::max();

  /// With this many held, more triggers are read only if that can release others.
  std::size_t held_triggers = none;
  std::size_t held_triggers_hard = none;  ///< At this many the run fails.
  std::size_t slices = 10'000;            ///< In one partition.
  std::size_t record_bytes = std::size_t{16} << 20U;
};

// Few units need these sections, so each has a header of its own.
struct AlertsPlan;
struct FinalizePlan;
struct FlatPlan;

/// A whole pipeline file.
struct Plan {
  std::string file;  ///< As the user named it, for messages.
  std::vector<SourcePlan> sources;
  std::vector<FeaturePlan> features;
  std::vector<TriggerPlan> triggers;
  OutputsPlan outputs;
  KafkaPlan kafka;
  Limits limits;
  std::shared_ptr<const AlertsPlan> alerts;  ///< Null for none.
  std::vector<std::shared_ptr<const FinalizePlan>> finalize;
  std::shared_ptr<const RegistryPlan> registry;  ///< Null for none.
  std::shared_ptr<const FlatPlan> flat;          ///< Null until `find_flat_columns` has found a flat output.
  std::string version;                           ///< A digest of all that decides its answers and verdicts.
  /// A digest of its file's settings, less the rules and derived values, which a running node can change.
  std::uint64_t fixed_settings = 0;
};

/// The names in any list of named parts, such as a plan's sources.
template <class Part>
std::vector<std::string_view> names_of(const std::vector<Part>& parts) {
  std::vector<std::string_view> names;
  names.reserve(parts.size());
  for (const Part& part : parts) names.emplace_back(part.name);
  return names;
}

}  // namespace tidegate
