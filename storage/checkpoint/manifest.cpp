#include "storage/checkpoint/manifest.hpp"

#include <algorithm>

#include "base/pack.hpp"

namespace tidegate {
namespace {

/// Collects settings as `name=value` pairs. Absent ones leave no trace, so a later version can add
/// settings without making every stored feature look changed.
class Definition {
 public:
  Definition& add(std::string_view name, std::string_view value) {
    if (!value.empty()) Packer(bytes_).text(name).text(value);
    return *this;
  }
  Definition& add(std::string_view name, const std::vector<std::string>& values) {
    for (const std::string& value : values) Packer(bytes_).text(name).text(value);
    return *this;
  }
  Definition& add(std::string_view name, std::optional<Duration> span) {
    return span ? add(name, std::to_string(span->count())) : *this;
  }
  template <class Choice>
  Definition& choose(std::string_view name, Choice choice) {
    return add(name, std::to_string(static_cast<int>(choice)));
  }
  std::string text() const { return std::string(bytes_.view()); }

 private:
  Bytes bytes_;
};

std::string define(const FeaturePlan& feature, const SourcePlan& source) {
  Definition all;
  all.add("source", source.name).choose("debezium", source.format == Format::debezium);
  all.add("time", source.time).add("time_unit", source.time_rules.unit);
  all.add("time_format", source.time_rules.format).add("time_zone", source.time_rules.zone);
  all.add("slice", source.slice).add("revision", source.revision).choose("changelog", source.changelog);
  all.add("encoding", source.text.encoding);
  if (source.text.decimal != 0) all.choose("decimal mark", source.text.decimal);
  if (source.text.delimiter != 0) all.choose("delimiter", source.text.delimiter);
  all.add("op", source.op).add("primary_key", source.primary_key);
  all.add("table", source.debezium.tables).add("heartbeat_table", source.debezium.heartbeat_table);
  for (const auto& [column, scale] : source.debezium.decimals)
    all.add("decimal", column).choose("scale", scale);
  if (source.dedup) all.add("dedup", source.dedup->id).add("within", std::optional(source.dedup->within));

  if (feature.store) all.add("store", "read");
  if (feature.publish && feature.publish->store) all.add("store", "written");
  all.add("key", feature.key).choose("all_fields", !feature.values);
  all.add("values", feature.values.value_or(std::vector<std::string>{}));
  for (const Aggregate& aggregate : feature.aggregates) {
    all.add("aggregate", aggregate.name).choose("fold", aggregate.function).add("field", aggregate.field);
  }
  std::vector<Condition> where = feature.where;
  std::sort(where.begin(), where.end(), [](const auto& a, const auto& b) { return a.field < b.field; });
  for (Condition& condition : where) {
    std::sort(condition.any_of.begin(), condition.any_of.end());
    all.add("where", condition.field).add("equals", condition.any_of);
  }
  return all.add("window", feature.window).add("tumble", feature.tumble).add("ttl", feature.ttl).text();
}

std::string define_needs(const Plan& plan, const TriggerPlan& trigger) {
  Definition all;
  for (const NeedPlan& need : trigger.needs) {
    const FeaturePlan& feature = plan.features[need.feature];
    all.add("need", need.name).add("feature", define(feature, plan.sources[feature.source]));
    all.add("key", need.key).add("slice", need.slice).add("shift", need.shift).choose("until", need.until);
    all.add("tolerance", need.tolerance).add("max_age", need.max_age).add("max_lag", need.max_lag);
    all.add("match", need.match.record_fields).add("to", need.match.trigger_fields);
  }
  return all.text();
}

template <class Value, class Pack>
void pack_map(Packer& out, const std::map<std::string, Value>& entries, Pack pack) {
  out.count(entries.size());
  for (const auto& [name, value] : entries) {
    out.text(name);
    pack(value);
  }
}

template <class Value, class Unpack>
void unpack_map(Unpacker& in, std::map<std::string, Value>& entries, Unpack unpack) {
  for (auto left = in.count(); left > 0; --left) unpack(entries[std::string(in.text())]);
}

}  // namespace

Manifest Manifest::describe(const Plan& plan, const GateOptions& options) {
  Manifest manifest{
      .shards = options.shards, .from = options.from, .to = options.to, .recorded = options.recorded};
  for (const SourcePlan& source : plan.sources) manifest.sources[source.name];
  for (std::size_t index = 0; index < plan.features.size(); ++index) {
    const FeaturePlan& feature = plan.features[index];
    const SourcePlan& source = plan.sources[feature.source];
    const FeatureLayout layout = feature_layout(plan, index);
    Definition matches;
    for (const auto& fields : layout.matches) matches.add("match", "of").add("field", fields);
    manifest.features[feature.name] = {source.name, define(feature, source), matches.text(),
                                       feature.publish.has_value()};
  }
  for (const TriggerPlan& trigger : plan.triggers) {
    manifest.triggers[trigger.name] = {plan.sources[trigger.source].name, define_needs(plan, trigger)};
  }
  return manifest;
}

StreamWrite Manifest::write() const {
  Bytes block;
  Packer out(block);
  out.count(number).time(taken_at).flag(stopped).count(shards).time(from).time(to);
  out.flag(recorded).time(clock_start).time(clock);
  pack_map(out, sources, [&](const Source& source) {
    out.count(source.cursors.size());
    for (const std::string& cursor : source.cursors) out.text(cursor);
  });
  pack_map(out, features, [&](const Feature& feature) {
    out.text(feature.source).text(feature.definition).text(feature.matches).flag(feature.published);
  });
  pack_map(out, triggers,
           [&](const Trigger& trigger) { out.text(trigger.source).text(trigger.needs).count(trigger.held); });
  pack_map(out, outputs,
           [&](const Output& output) { out.text(output.path).count(output.size).count(output.tail_hash); });
  out.text(id).flag(has_run_live).flag(has_written_live);
  out.time(date).count(uptime.boot).integer(uptime.elapsed.count());
  pack_map(out, destinations, [&](const std::string& path) { out.text(path); });
  pack_map(out, lateness, [&](const Lateness& source) {
    out.count(source.records).count(source.late).integer(source.greatest_disorder.count());
  });
  return replace_stream(stream, std::move(block));
}

bool Manifest::writes_stores() const {
  const std::string setting = Definition().add("store", "written").text();
  return std::ranges::any_of(features, [&](const auto& feature) {
    return feature.second.definition.find(setting) != std::string::npos;
  });
}

std::optional<Manifest> Manifest::read(const SavedState& saved) {
  std::optional<Manifest> found;
  saved.read(stream, [&](std::string_view block) {
    Unpacker in(block);
    const auto text = [&] { return std::string(in.text()); };
    found = {in.count(),      in.arrival_time(), in.flag(),         in.count(),       in.event_time(),
             in.event_time(), in.flag(),         in.arrival_time(), in.arrival_time()};
    unpack_map(in, found->sources, [&](Source& source) {
      for (auto left = in.count(); left > 0; --left) source.cursors.push_back(text());
    });
    unpack_map(in, found->features, [&](Feature& feature) { feature = {text(), text(), text(), in.flag()}; });
    unpack_map(in, found->triggers, [&](Trigger& trigger) { trigger = {text(), text(), in.count()}; });
    unpack_map(in, found->outputs, [&](Output& output) { output = {text(), in.count(), in.count()}; });
    if (in.done()) return;
    found->id = text();
    found->has_run_live = in.flag();
    found->has_written_live = in.flag();
    found->date = in.arrival_time();
    found->uptime = {in.count(), Duration{in.integer()}};
    unpack_map(in, found->destinations, [&](std::string& path) { path = text(); });
    unpack_map(in, found->lateness, [&](Lateness& source) {
      source = {in.count(), in.count(), Duration{in.integer()}};
    });
  });
  return found;
}

}  // namespace tidegate
