#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/time_text.hpp"
#include "config/read_expression.hpp"
#include "config/read_time.hpp"
#include "config/sections.hpp"
#include "config/table_reader.hpp"

namespace tidegate {
namespace {

constexpr std::string_view aggregates_example = R"x(aggregates = { n = "count()", spent = "sum(amount)" })x";

/// Gives the feature each of its aggregates for each of its `windows`. A window's name has no underscore and
/// is not listed twice, so no two get the same name.
void read_windows(const TableReader& table, FeaturePlan& feature) {
  const std::vector<std::string> names = table.texts("windows");
  if (names.empty()) return;
  for (const char* other : {"window", "tumble"}) {
    if (!table.has(other)) continue;
    table.add_error(other, fmt::format("a feature has `windows` or a `{}`, not both", other),
                    other == std::string_view("window") ? "add it to the list" : "make it two features");
    return;
  }
  std::vector<Aggregate> all;
  for (const std::string& name : names) {
    const std::optional<Duration> window = parse_duration(name);
    if (!window || *window <= Duration::zero()) {
      return table.add_error("windows", fmt::format("`{}` in `windows` is not a positive duration", name),
                             R"(write windows = ["1m", "1h", "30d"])");
    }
    feature.window = std::max(feature.window, window);
    for (Aggregate aggregate : feature.aggregates) {
      aggregate.name += '_' + name;
      aggregate.window = window;
      all.push_back(std::move(aggregate));
    }
  }
  feature.aggregates = std::move(all);
}

void read_time_zone(const TableReader& table, FeaturePlan& feature) {
  feature.time_zone = table.text("time_zone");
  if (feature.time_zone.empty()) return;
  if (!table.has("tumble")) {
    return table.add_error("time_zone", "a feature's `time_zone` applies only to a `tumble`",
                           "remove it; the zone in which times are read is the source's `time_zone`");
  }
  check_time_rules(table, "time_zone", {.zone = feature.time_zone},
                   R"(write it like "Europe/Berlin" or "+02:00")");
}

void read_answer(const TableReader& table, const TimeRules& times, FeaturePlan& feature) {
  if (table.has("values")) feature.values = table.texts("values", /*may_be_empty=*/true);
  for (const Setting& entry : table.entries("aggregates", aggregates_example)) {
    feature.aggregates.push_back(read_aggregate(table, entry, times));
  }
  feature.window = table.duration("window", DurationRange::positive);
  feature.tumble = table.duration("tumble", DurationRange::positive);
  read_windows(table, feature);
  read_time_zone(table, feature);

  if (!table.has("aggregates")) {
    if (!feature.window && !feature.tumble) return;
    table.require("aggregates", fmt::format("`{}` needs them: add {}, or limit a row's age with `ttl`",
                                            table.has("windows") ? "windows"
                                            : feature.window     ? "window"
                                                                 : "tumble",
                                            aggregates_example));
  } else if (feature.aggregates.empty()) {
    table.add_error("aggregates", "`aggregates` is empty", fmt::format("write {}", aggregates_example));
  } else if (table.has("values")) {
    table.add_error("values", "a feature has `values` or `aggregates`, not both", "make it two features");
  }
  if (feature.window && feature.tumble) {
    table.add_error("tumble", "a feature has a `window` or a `tumble`, not both", "make it two features");
  }
}

void read_published_format(const TableReader& table, const FeaturePlan& plan, const std::string& slice,
                           PublishPlan& publish) {
  publish.format = table.choice<PublishFormat>("format", publish_format_names).value_or(publish.format);
  publish.has_tombstones = table.flag("tombstones").value_or(false);
  publish.has_watermarks = table.flag("watermarks").value_or(true);
  if (publish.has_tombstones &&
      (!publish.path.starts_with(topic_prefix) || publish.changelog != Changelog::upsert))
    table.add_error("tombstones", "only an `upsert` changelog on a topic has tombstones", "remove it");
  if (publish.has_tombstones && publish.format == PublishFormat::changes)
    table.add_error("tombstones", "a tombstone needs a key that names its fields",
                    R"(add format = "flat" or "debezium")");
  if (publish.format == PublishFormat::changes) return;
  if (publish.format == PublishFormat::debezium && publish.changelog == Changelog::retract)
    table.add_error("changelog", "Debezium's envelope has both images in one change", "remove `changelog`");
  std::set<std::string> taken(plan.key.begin(), plan.key.end());
  taken.insert(slice);
  std::vector<std::string> values = plan.values.value_or(std::vector<std::string>());
  std::erase_if(values, [&](const std::string& name) { return taken.contains(name); });
  for (const Aggregate& aggregate : plan.aggregates) values.push_back(aggregate.name);
  if (publish.format == PublishFormat::flat) values.insert(values.end(), {"op", "time"});
  if (plan.tumble) values.emplace_back("window_start");
  for (const std::string& name : values) {
    if (!taken.insert(name).second)
      table.add_error("format", fmt::format("a row would have two fields named `{}`", name),
                      "rename the value, or the field by an entry of the source's `fields`");
  }
}

PublishPlan read_publication(const TableReader& feature, const FeaturePlan& plan, const std::string& slice,
                             const PipelineFolder& folder) {
  const TableReader table(feature.find("publish"), fmt::format("`publish` of {}", feature.title()),
                          {"path", "kafka", "store", "changelog", "format", "tombstones", "watermarks"},
                          feature.errors());
  // A store's notifications need not go anywhere.
  const bool has_destination = !table.has("store") || table.has("path") || table.has("kafka");
  const std::string path =
      has_destination ? read_destination(table, folder, R"(write publish = { path = "changes.jsonl" })") : "";
  if (table.has("store")) {
    if (table.has("changelog"))
      table.add_error("changelog", "a store keeps each key's newest value, so it has no `changelog`",
                      "remove it");
    for (const char* name : {"format", "tombstones", "watermarks"}) {
      if (table.has(name))
        table.add_error(name, fmt::format("a store's notifications have no `{}`", name), "remove it");
    }
    return {.path = path, .store = read_store(table, plan, slice, StoreUse::write, folder)};
  }
  const Changelog changelog =
      table.choice<Changelog>("changelog", changelog_names).value_or(Changelog::upsert);
  if (changelog == Changelog::append && !feature.has("tumble")) {
    table.add_error(
        "changelog",
        fmt::format("{} changes its rows, so it cannot be published as `append`", feature.title()),
        "publish it as `upsert` or `retract`, or give it a `tumble`, whose windows never change");
  }
  PublishPlan publish{.path = path, .changelog = changelog};
  read_published_format(table, plan, slice, publish);
  return publish;
}

void check_source_can_feed(const TableReader& table, const SourcePlan& source) {
  if (source.changelog != Changelog::retract || !source.primary_key.empty()) return;
  const bool windowed = table.has("window") || table.has("windows") || table.has("tumble");
  if (table.has("aggregates") && !windowed) return;
  table.add_error("source",
                  fmt::format("source `{}` is `retract` with no `primary_key`, so it cannot tell {} {}",
                              source.name, table.title(),
                              windowed ? "which window a retracted row was in" : "which row is the newest"),
                  "give the source a `primary_key`, or use `aggregates` with no window");
}

}  // namespace

FeaturePlan read_feature(const Setting& setting, const Plan& plan, const PipelineFolder& folder,
                         FileErrors& errors) {
  const TableReader table(&setting, fmt::format("feature `{}`", setting.name),
                          {"source", "key", "values", "aggregates", "where", "window", "windows", "tumble",
                           "time_zone", "ttl", "store", "publish"},
                          errors);
  FeaturePlan feature{.name = setting.name};
  table.require("source", "name the source of its rows");
  table.require("key", "name the field, or the list of fields, that tells its entities apart");
  feature.source = table.one_of("source", names_of(plan.sources)).value_or(unresolved);
  feature.key = table.texts("key");
  feature.where = read_where(table, time_rules_of(plan, feature.source));
  feature.ttl = table.time_limit("ttl");
  read_answer(table, time_rules_of(plan, feature.source), feature);
  const std::string slice = feature.source == unresolved ? "" : plan.sources[feature.source].slice;
  if (table.has("publish")) feature.publish = read_publication(table, feature, slice, folder);
  refuse_shared_keys(table, feature, plan.features);
  if (table.has("store")) {
    feature.store = read_store(table, feature, slice, StoreUse::read, folder);
    for (const char* setting : {"aggregates", "publish"}) {
      if (!table.has(setting)) continue;
      table.add_error(
          setting, fmt::format("another job writes the values of a `store`, so it cannot have `{}`", setting),
          "to write to a store, put `store` inside `publish`");
    }
  }
  if (feature.source != unresolved) check_source_can_feed(table, plan.sources[feature.source]);
  return feature;
}

}  // namespace tidegate
