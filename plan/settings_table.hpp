#pragma once

#include <absl/strings/str_join.h>

#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "plan/alerts_plan.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/plan.hpp"
#include "plan/schema_plan.hpp"

// The one table of the plan's settings. A row gives a setting's name in the pipeline file, the member that
// holds it, and which of three uses it takes part in:
//
//   fingerprinted  If it changes, a feature's saved rows or a held trigger's answers are no longer valid.
//   agreed         Every node of a cluster must have the same value.
//   saved          `console --state` needs it to read a state without the pipeline file.
//
// The member's type decides how each use spells the value: see fingerprint.cpp, agreed_settings.cpp and
// saved_settings.cpp. Fingerprints and agreed settings are stored, and compared with those of later versions.
// So never rename a row or reorder the fingerprinted ones, and give a new setting a type that can be absent
// (an empty text or list, or an optional), since an absent setting leaves no trace in either.
//
// A setting without a row takes part in none of the three: input paths, addresses, credentials, `on_backlog`,
// `types`, and the rules of finalization.
namespace tidegate::settings_table {

struct Fingerprinted {
  std::string_view name;  ///< The setting's name in the fingerprint, if that differs from the row's.
};
struct Agreed {
  /// Wire format 1 left this setting out, although pipelines could already have it. It is compared apart
  /// from the others, so that clusters of that format still accept their pipelines.
  bool is_detail = false;
};
struct Saved {
  /// Its place in the fixed layout that all versions read, counted from 1 within each `list_settings`. That
  /// layout is closed: a new setting has 0, and is saved by name behind it.
  int position = 0;
};

inline constexpr Fingerprinted fingerprinted;
inline constexpr Agreed agreed;
inline constexpr Agreed agreed_detail{.is_detail = true};
inline constexpr Saved saved;
constexpr Fingerprinted fingerprinted_as(std::string_view name) {
  return {name};
}
constexpr Saved saved_at(int position) {
  return {position};
}

// These wrap a member whose type alone does not say how it is spelled.

struct SourceIndex {
  std::size_t& index;
};
struct FeatureIndex {
  std::size_t& index;
};

struct TriggerIndex {
  std::optional<std::size_t>& index;
};
/// A boolean that is spelled as one of two words. An empty word counts as absent.
struct Flag {
  bool& value;
  std::string_view if_false, if_true;
};
/// Only whether a section is there. It is spelled as `word` if so.
template <class Section>
struct Presence {
  std::optional<Section>& section;
  std::string_view word;
};
template <class Section>
Presence(std::optional<Section>&, std::string_view) -> Presence<Section>;
/// A list of sections that is saved as one setting, since the fixed layout does not say how many it has.
template <class Section>
struct Whole {
  std::vector<Section>& sections;
};
template <class Section>
Whole(std::vector<Section>&) -> Whole<Section>;
/// The template of a store's keys, with the feature's key fields in their places.
struct StoreKey {
  const StorePlan& store;
  const FeaturePlan& feature;
};

void list_settings(SourcePlan& source, const auto& row) {
  row("name", source.name, fingerprinted_as("source"), saved_at(1));
  row("kafka", source.kafka, agreed);
  row("from", TriggerIndex{source.from}, fingerprinted, agreed, saved);
  row("format", source.format, fingerprinted_as("debezium"), agreed, saved_at(2));
  row("time", source.time, fingerprinted, agreed);
  row("time_unit", source.time_rules.unit, fingerprinted, agreed, saved);
  row("time_format", source.time_rules.format, fingerprinted, agreed, saved);
  row("time_zone", source.time_rules.zone, fingerprinted, agreed, saved);
  row("out_of_order", source.out_of_order, agreed, saved_at(3));
  row("max_ahead", source.max_ahead, agreed);
  row("idle_after", source.idle_after, agreed);
  row("max_delay", source.max_delay, agreed);
  row("history.until", source.history.until, fingerprinted, agreed, saved);
  row("slice", source.slice, fingerprinted, agreed, saved_at(4));
  row("slices", source.slices, agreed, saved_at(9));
  row("revision", source.revision, fingerprinted, agreed, saved_at(5));
  row("changelog", source.changelog, fingerprinted, agreed, saved_at(6));
  row("encoding", source.text.encoding, fingerprinted, agreed_detail);
  row("decimal", source.text.decimal, fingerprinted_as("decimal mark"), agreed_detail);
  row("delimiter", source.text.delimiter, fingerprinted, agreed_detail);
  row("escape", source.text.escape, fingerprinted, agreed);
  if (source.text.nulls) row("nulls", source.text.nulls, fingerprinted, agreed);
  row("rolled", Flag{source.rolled, "", "true"}, agreed);
  row("op", source.op, fingerprinted, agreed);
  row("primary_key", source.primary_key, fingerprinted, agreed, saved_at(7));
  row("arrival", source.arrival, agreed);
  row("complete_from", source.complete_from, agreed, saved_at(8));
  row("complete_from", Flag{source.accepts_start, "", "start"}, agreed, saved);
  row("complete_until", source.complete_until, agreed, saved);
  row("follow", Flag{source.follow, "false", "true"}, agreed);
  row("table", source.debezium.tables, fingerprinted, agreed);
  row("heartbeat_table", source.debezium.heartbeat_table, fingerprinted, agreed);
  row("decimals", source.debezium.decimals, fingerprinted_as("decimal"), agreed);
  // A fingerprint has only the entries that its feature or its needs read.
  row("fields", source.computed, agreed, saved);
  if (source.schema) {
    row("schema", source.schema->digest, agreed);
    row("message", source.schema->message, agreed);
  }
  if (source.dedup) {
    row("dedup.id", source.dedup->id, fingerprinted_as("dedup"), agreed);
    row("dedup.within", source.dedup->within, fingerprinted_as("within"), agreed);
  }
}

void list_settings(Aggregate& aggregate, const auto& row) {
  row("name", aggregate.name, fingerprinted_as("aggregate"), saved_at(1));
  row("function", aggregate.function, fingerprinted_as("fold"), agreed, saved_at(2));
  row("field", aggregate.field, fingerprinted, agreed, saved_at(3));
  row("parameter", aggregate.parameter, fingerprinted, agreed, saved);
  row("window", aggregate.window, fingerprinted_as("own window"), agreed, saved);
}

/// Each node of a cluster may reach a store at its own address and as its own user, so those have no rows.
void list_store_settings(const std::string& prefix, StorePlan& store, FeaturePlan& feature, const auto& row) {
  row(prefix + "layout", store.layout, agreed);
  row(prefix + "key", absl::StrJoin(store.key_texts, "{}"), agreed);
  row(prefix + (store.layout == StoreLayout::feast ? "entities" : "key"), StoreKey{store, feature},
      agreed_detail);
  row(prefix + "time", store.time, agreed);
  row(prefix + "precision", store.precision, agreed_detail);
  row(prefix + "database", store.database, agreed_detail);
  row(prefix + "project", store.project, agreed);
  row(prefix + "view", store.view, agreed);
}

void list_settings(FeaturePlan& feature, const auto& row) {
  row("name", feature.name, saved_at(1));
  row("source", SourceIndex{feature.source}, fingerprinted, agreed, saved_at(2));
  row("store", Presence{feature.store, "read"}, fingerprinted, saved_at(9));
  if (feature.store) list_store_settings("store.", *feature.store, feature, row);
  row("publish", Presence{feature.publish, ""}, saved_at(10));
  if (auto& publish = feature.publish) {
    row("publish.changelog", publish->changelog, agreed);
    std::string format(publish_format_names[static_cast<std::size_t>(publish->format)]);
    if (publish->format != PublishFormat::changes) row("publish.format", format, agreed);
    row("publish.tombstones", Flag{publish->has_tombstones, "", "true"}, agreed);
    row("publish.watermarks", Flag{publish->has_watermarks, "false", ""}, agreed);
    row("publish.store", Presence{publish->store, "written"}, fingerprinted_as("store"), saved_at(11));
    if (publish->store) list_store_settings("publish.", *publish->store, feature, row);
  }
  row("key", feature.key, fingerprinted, agreed, saved_at(3));
  row("values", feature.values, fingerprinted, agreed, saved_at(4));
  row("aggregates", feature.aggregates, fingerprinted, agreed, saved_at(8));
  row("where", feature.where, fingerprinted, agreed);
  row("window", feature.window, fingerprinted, agreed, saved_at(5));
  row("tumble", feature.tumble, fingerprinted, agreed, saved_at(6));
  row("time_zone", feature.time_zone, fingerprinted_as("tumble zone"), agreed, saved);
  row("ttl", feature.ttl, fingerprinted, agreed, saved_at(7));
}

void list_settings(NeedPlan& need, const auto& row) {
  row("name", need.name, fingerprinted_as("need"), saved_at(1));
  row("feature", FeatureIndex{need.feature}, fingerprinted, agreed, saved_at(2));
  row("key", need.key, fingerprinted, agreed, saved_at(3));
  row("slice", need.slice, fingerprinted, agreed, saved_at(4));
  row("shift", need.shift, fingerprinted, agreed, saved_at(5));
  row("upto", need.upto, fingerprinted, agreed, saved);
  row("until", need.until, fingerprinted, agreed, saved_at(6));
  row("tolerance", need.tolerance, fingerprinted, agreed, saved_at(7));
  row("max_age", need.max_age, fingerprinted, agreed);
  row("max_lag", need.max_lag, fingerprinted, agreed);
  row("match", need.match, fingerprinted, agreed, saved_at(8));
  row("default", need.default_json, agreed, saved_at(9));
  row("on_timeout", Flag{need.default_on_timeout, "best", "default"}, agreed);
}

void list_settings(DerivedValue& derived, const auto& row) {
  row("name", derived.name, saved_at(1));
  row("expression", derived.expression, agreed, saved_at(2));
}

void list_settings(Rule& rule, const auto& row) {
  row("name", rule.name, saved_at(1));
  row("when", rule.when, agreed, saved_at(2));
  row("then", rule.then, agreed, saved_at(3));
  row("shadow", Flag{rule.shadow, "", "true"}, agreed, saved_at(4));
}

void list_settings(TriggerPlan& trigger, const auto& row) {
  row("name", trigger.name, saved_at(1));
  row("source", SourceIndex{trigger.source}, agreed, saved_at(2));
  row("id", trigger.id, agreed, saved_at(3));
  row("key", trigger.key, agreed, saved_at(4));
  row("where", trigger.where, agreed);
  row("timeout", trigger.timeout, saved_at(5));
  row("expire_after", trigger.expire_after, agreed);
  row("dedup", trigger.dedup, agreed);
  row("on_degraded", Flag{trigger.divert_degraded, "emit", "divert"}, agreed);
  row("needs", trigger.needs, fingerprinted, agreed, saved_at(6));
  row("derive", trigger.derive, agreed);
  row("derive", Whole{trigger.derive}, saved);
  row("rules", trigger.rules, agreed);
  row("rules", Whole{trigger.rules}, saved);
  row("otherwise", trigger.otherwise, agreed);
  row("event", trigger.event, agreed);
  row("output", Flag{trigger.has_output, "false", ""}, agreed);
  row("start", trigger.start, agreed);
  row("start", Flag{trigger.starts_at_latest, "", "latest"}, agreed);
}

void list_settings(Freshness& freshness, const auto& row) {
  row("max_lag", freshness.max_lag, saved_at(1));
  row("max_silence", freshness.max_silence, saved_at(2));
}

void list_settings(AlertRule& rule, const auto& row) {
  row("name", rule.name, saved_at(1));
  row("source", rule.source, saved_at(2));
  row("feature", rule.feature, saved_at(3));
  row("upstream", rule.upstream, saved_at(4));
  row("max_lag", rule.defaults.max_lag, saved_at(5));
  row("max_silence", rule.defaults.max_silence, saved_at(6));
  row("slices", rule.slices, saved_at(7));
  row("contacts", rule.contacts, saved_at(8));
}

/// A table's source, or else its place in the list, decides which task of a cluster owns it.
void list_settings(FinalizePlan& table, const auto& row) {
  if (table.source) row("source", SourceIndex{*table.source}, agreed);
  if (table.land) row("land", SourceIndex{*table.land}, agreed);
  if (table.is_written()) {
    row("path", table.folder, agreed);
    row("column", table.column, agreed);
    row("partition", table.partition.length, agreed);
    row("time_zone", table.partition.zone, agreed);
    row("format", Flag{table.is_parquet, "", "parquet"}, agreed);
  }
  if (table.iceberg) {
    row("table", table.iceberg->name, agreed);
    row("property", table.iceberg->property, agreed);
  }
}

void list_settings(Plan& plan, const auto& row) {
  row("file", plan.file, saved_at(1));
  row("limits.held_triggers", plan.limits.held_triggers, saved_at(2));
  row("limits.slices", plan.limits.slices, saved_at(3));
  row("sources", plan.sources, agreed, saved_at(4));
  row("features", plan.features, agreed, saved_at(5));
  row("triggers", plan.triggers, agreed, saved_at(6));
  row("alerts", plan.alerts, saved_at(7));
  row("finalize", plan.finalize, agreed);
  row("outputs.decisions", plan.outputs.decisions, agreed);
  row("outputs.diverted", plan.outputs.diverted, agreed);
  for (const std::size_t output : {0U, 1U}) {
    bool is_avro = plan.outputs.formats[output] == OutputFormat::avro;
    row(output == 0 ? "outputs.decisions.format" : "outputs.diverted.format", Flag{is_avro, "", "avro"},
        agreed);
  }
  row("outputs.version", Flag{plan.outputs.names_version, "", "true"}, agreed);
  row("outputs.late", plan.outputs.late, agreed);
  row("outputs.rejects", plan.outputs.rejects, agreed);
  row("outputs.corrections", plan.outputs.corrections, agreed);
  for (FeaturePlan& feature : plan.features) {
    if (feature.publish) row("outputs.feature-" + feature.name, feature.publish->path, agreed);
  }
  for (auto& [name, value] : plan.kafka.settings) {
    // Nodes that differed in these two would not fence each other.
    if (name == "group.id" || name == "transactional.id") row("kafka." + name, value, agreed);
  }
}

/// Calls `visit(name, value, use)` for each row of `section` that takes part in `Use`, in the table's order.
/// The section is not const, because a saved plan is read back through the same rows.
template <class Use, class Section, class Visit>
void for_each_setting(Section& section, Visit visit) {
  list_settings(section, [&]<class... Uses>(std::string_view name, auto&& value, Uses... uses) {
    if constexpr ((std::is_same_v<Uses, Use> || ...)) visit(name, value, std::get<Use>(std::tuple{uses...}));
  });
}

/// A part of the plan that has rows of its own and stands in a list, such as a source or a need.
template <class Section>
concept NamedSection = requires(Section section) { section.name; };

}  // namespace tidegate::settings_table
