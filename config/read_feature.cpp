#include <fmt/core.h>

#include <algorithm>

#include "config/read_expression.hpp"
#include "config/sections.hpp"
#include "config/table_reader.hpp"

namespace tidegate {
namespace {

constexpr std::string_view aggregates_example = R"x(aggregates = { n = "count()", spent = "sum(amount)" })x";

void read_answer(const TableReader& table, const TimeRules& times, FeaturePlan& feature) {
  if (table.has("values")) feature.values = table.texts("values", /*may_be_empty=*/true);
  for (const Setting& entry : table.entries("aggregates", aggregates_example)) {
    feature.aggregates.push_back(read_aggregate(table, entry, times));
  }
  feature.window = table.duration("window", DurationRange::positive);
  feature.tumble = table.duration("tumble", DurationRange::positive);

  if (!table.has("aggregates")) {
    if (!feature.window && !feature.tumble) return;
    table.require("aggregates", fmt::format("`{}` needs them: add {}, or limit a row's age with `ttl`",
                                            feature.window ? "window" : "tumble", aggregates_example));
  } else if (feature.aggregates.empty()) {
    table.add_error("aggregates", "`aggregates` is empty", fmt::format("write {}", aggregates_example));
  } else if (table.has("values")) {
    table.add_error("values", "a feature has `values` or `aggregates`, not both", "make it two features");
  }
  if (feature.window && feature.tumble) {
    table.add_error("tumble", "a feature has a `window` or a `tumble`, not both", "make it two features");
  }
}

PublishPlan read_publication(const TableReader& feature, const FeaturePlan& plan, const std::string& slice,
                             const PipelineFolder& folder) {
  const TableReader table(feature.find("publish"), fmt::format("`publish` of {}", feature.title()),
                          {"path", "kafka", "store", "changelog"}, feature.errors());
  // A store's notifications need not go anywhere.
  const bool has_destination = !table.has("store") || table.has("path") || table.has("kafka");
  const std::string path =
      has_destination ? read_destination(table, folder, R"(write publish = { path = "changes.jsonl" })") : "";
  if (table.has("store")) {
    if (table.has("changelog"))
      table.add_error("changelog", "a store keeps each key's newest value, so it has no `changelog`",
                      "remove it");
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
  return {.path = path, .changelog = changelog};
}

void check_source_can_feed(const TableReader& table, const SourcePlan& source) {
  if (source.changelog != Changelog::retract || !source.primary_key.empty()) return;
  const bool windowed = table.has("window") || table.has("tumble");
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
  const TableReader table(
      &setting, fmt::format("feature `{}`", setting.name),
      {"source", "key", "values", "aggregates", "where", "window", "tumble", "ttl", "store", "publish"},
      errors);
  FeaturePlan feature{.name = setting.name};
  table.require("source", "name the source of its rows");
  table.require("key", "name the field, or the list of fields, that tells its entities apart");
  feature.source = table.one_of("source", names_of(plan.sources)).value_or(unresolved);
  feature.key = table.texts("key");
  feature.where = table.where();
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
