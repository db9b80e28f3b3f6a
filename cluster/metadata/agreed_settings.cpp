#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/types/span.h>
#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "cluster/metadata/definition.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate::cluster {
namespace {

using Settings = std::map<std::string, std::string>;

/// One table of the pipeline file. Absent settings leave no trace, so a later version can add some.
class Section {
 public:
  Section(Settings& all, Settings& details, std::string prefix)
      : all_(all), details_(details), prefix_(std::move(prefix)) {}

  Section inner(std::string_view name) const { return {all_, details_, fmt::format("{}{}.", prefix_, name)}; }
  /// The same table, for what a pipeline could already say when wire format 1 left it out.
  Section details() const { return {details_, details_, prefix_}; }

  const Section& add(std::string_view name, std::string_view value) const {
    if (!value.empty()) all_[prefix_ + std::string(name)] = value;
    return *this;
  }
  const Section& add(std::string_view name, const std::vector<std::string>& values) const {
    add_exact_list(name, values);
    return add(name, absl::StrJoin(values, ", "));
  }
  const Section& add(std::string_view name, std::optional<Duration> span) const {
    return span ? add(name, format_duration(*span)) : *this;
  }
  template <class Choice>
  const Section& choose(std::string_view name, Choice choice,
                        absl::Span<const std::string_view> words) const {
    return add(name, words[static_cast<std::size_t>(choice)]);
  }
  void add_where(const std::vector<Condition>& where) const {
    for (Condition condition : where) {
      std::ranges::sort(condition.any_of);
      inner("where").add_in_brackets(condition.field, condition.any_of);
    }
  }
  void add_in_brackets(std::string_view name, const std::vector<std::string>& values) const {
    add_exact_list(name, values);
    add(name, fmt::format("[{}]", absl::StrJoin(values, ", ")));
  }
  /// Messages name them by number, so their order counts.
  template <class Part, class Describe>
  void add_each(std::string_view name, const std::vector<Part>& parts, Describe describe) const {
    std::vector<std::string> names;
    names.reserve(parts.size());
    for (const Part& part : parts) {
      names.push_back(part.name);
      describe(inner(name).inner(part.name), part);
    }
    add(name, names);
  }

 private:
  /// Joined by commas, `["a, b"]` and `["a", "b"]` look the same, and so do `[""]` and `[]`.
  void add_exact_list(std::string_view name, const std::vector<std::string>& values) const {
    const auto is_plain = [](const std::string& value) {
      return !value.empty() && value.find(',') == std::string::npos;
    };
    if (std::ranges::all_of(values, is_plain)) return;
    const auto quote = [](std::string* out, const std::string& value) { *out += json_string(value); };
    details().add(name, fmt::format("[{}]", absl::StrJoin(values, ", ", quote)));
  }

  Settings& all_;
  Settings& details_;
  std::string prefix_;
};

void describe_source(const Section& table, const SourcePlan& source) {
  table.add("kafka", source.kafka).add("time", source.time).add("time_unit", source.time_rules.unit);
  table.choose("format", source.format.value_or(Format::jsonl), format_names);
  table.add("time_format", source.time_rules.format).add("time_zone", source.time_rules.zone);
  table.add("out_of_order", source.out_of_order).add("max_ahead", source.max_ahead);
  table.add("idle_after", source.idle_after).add("slice", source.slice).add("revision", source.revision);
  for (const auto& [slice, partitions] : source.slices)
    table.inner("slices").add(slice, absl::StrJoin(partitions, ", "));
  table.choose("changelog", source.changelog, changelog_names).add("op", source.op);
  table.add("primary_key", source.primary_key).add("arrival", source.arrival);
  if (source.complete_from.finite()) table.add("complete_from", format_time(source.complete_from));
  if (source.accepts_start) table.add("complete_from", "start");
  if (source.complete_until.finite()) table.add("complete_until", format_time(source.complete_until));
  if (source.dedup) table.inner("dedup").add("id", source.dedup->id).add("within", source.dedup->within);
  table.choose("follow", source.follow, {"false", "true"});
  table.add("table", source.debezium.tables).add("heartbeat_table", source.debezium.heartbeat_table);
  for (const auto& [column, scale] : source.debezium.decimals)
    table.inner("decimals").add(column, std::to_string(scale));
  table.details().add("encoding", source.text.encoding);
  if (source.text.delimiter != 0) table.details().add("delimiter", std::string(1, source.text.delimiter));
  if (source.text.decimal != 0) table.details().add("decimal", std::string(1, source.text.decimal));
}

/// With the fields in their places, and for Feast each join key with its field and type.
std::string store_key_text(const StorePlan& store, const std::vector<std::string>& fields) {
  std::string text;
  for (std::size_t index = 0; index < store.key_texts.size(); ++index) {
    text += absl::StrReplaceAll(store.key_texts[index], {{"{", "{{"}, {"}", "}}"}});
    if (index < store.key_parts.size()) text += fmt::format("{{{}}}", fields.at(store.key_parts[index]));
    if (index < store.entity_types.size()) text += fmt::format(":{};", store.entity_types[index]);
  }
  return text;
}

/// Each node may reach a store at its own address, as its own user. `fields` are the parts of the feature's
/// key.
void describe_store(const Section& table, const StorePlan& store, const std::vector<std::string>& fields) {
  table.choose("layout", store.layout, {"hash", "json", "feast"})
      .add("key", absl::StrJoin(store.key_texts, "{}"));
  table.add("time", store.time).add("project", store.project).add("view", store.view);
  const Section details = table.details();
  details.add(store.layout == StoreLayout::feast ? "entities" : "key", store_key_text(store, fields));
  details.add("database", std::to_string(store.database)).add("precision", store.precision);
}

void describe_feature(const Section& table, const FeaturePlan& feature, const Plan& plan) {
  table.add("source", plan.sources[feature.source].name).add("key", feature.key);
  if (feature.values) table.add_in_brackets("values", *feature.values);
  table.add_each("aggregates", feature.aggregates, [](const Section& inner, const Aggregate& aggregate) {
    inner.choose("function", aggregate.function, aggregate_function_names).add("field", aggregate.field);
  });
  table.add_where(feature.where);
  table.add("window", feature.window).add("tumble", feature.tumble).add("ttl", feature.ttl);
  std::vector<std::string> fields = feature.key;
  if (const std::string& slice = plan.sources[feature.source].slice; !slice.empty())
    fields.insert(fields.begin(), slice);
  if (feature.store) describe_store(table.inner("store"), *feature.store, fields);
  if (!feature.publish) return;
  table.inner("publish").choose("changelog", feature.publish->changelog, changelog_names);
  if (feature.publish->store) describe_store(table.inner("publish"), *feature.publish->store, fields);
}

void describe_trigger(const Section& table, const TriggerPlan& trigger, const Plan& plan) {
  table.add("source", plan.sources[trigger.source].name).add("id", trigger.id).add("key", trigger.key);
  table.add_where(trigger.where);
  table.add("expire_after", trigger.expire_after).add("dedup", trigger.dedup);
  table.choose("on_degraded", trigger.divert_degraded, {"emit", "divert"});
  table.add_each("needs", trigger.needs, [&](const Section& inner, const NeedPlan& need) {
    inner.add("feature", plan.features[need.feature].name).add("key", need.key).add("slice", need.slice);
    inner.choose("until", need.until, until_names);
    inner.add("shift", need.shift).add("tolerance", need.tolerance).add("max_age", need.max_age);
    inner.add("max_lag", need.max_lag).add("default", need.default_json);
    inner.choose("on_timeout", need.default_on_timeout, {"best", "default"});
    for (std::size_t pair = 0; pair < need.match.record_fields.size(); ++pair)
      inner.inner("match").add(need.match.record_fields[pair], need.match.trigger_fields[pair]);
  });
}

/// A table's place in the list, or its source, decides which task owns it. Its rules may roll.
void describe_finalized(const Section& root, const Plan& plan) {
  std::vector<std::string> names;
  names.reserve(plan.finalize.size());
  for (const auto& table : plan.finalize) {
    names.push_back(table->name);
    const Section inner = root.inner("finalize").inner(table->name);
    if (table->source) inner.add("source", plan.sources[*table->source].name);
    if (table->iceberg) inner.add("table", table->iceberg->name).add("property", table->iceberg->property);
  }
  root.add("finalize", names);
}

}  // namespace

void describe_plan(const Plan& plan, Definition& definition) {
  const Section root(definition.settings, definition.details.emplace(), "");
  root.add_each("sources", plan.sources, describe_source);
  root.add_each("features", plan.features, [&](const Section& table, const FeaturePlan& feature) {
    describe_feature(table, feature, plan);
  });
  root.add_each("triggers", plan.triggers, [&](const Section& table, const TriggerPlan& trigger) {
    describe_trigger(table, trigger, plan);
  });
  describe_finalized(root, plan);
  for (const Destination& to : destinations_of(plan)) {
    if (to.name != "alerts") root.inner("outputs").add(to.name, to.path);
  }
  // Nodes with other names at the brokers would not shut each other out.
  for (const char* name : {"group.id", "transactional.id"}) {
    const auto given = plan.kafka.settings.find(name);
    if (given != plan.kafka.settings.end()) root.inner("kafka").add(name, given->second);
  }
}

}  // namespace tidegate::cluster
