#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/did_you_mean.hpp"
#include "config/load.hpp"
#include "config/read_expression.hpp"
#include "config/read_time.hpp"
#include "config/sections.hpp"
#include "config/table_reader.hpp"
#include "plan/derived_sources.hpp"
#include "plan/topology.hpp"

namespace tidegate {
namespace {

std::size_t find_feature(const TableReader& table, const std::string& need, const Plan& plan) {
  const auto names = names_of(plan.features);
  if (table.has("feature")) return table.one_of("feature", names).value_or(unresolved);
  if (const auto found = std::ranges::find(names, need); found != names.end()) return found - names.begin();
  table.add_error("feature", fmt::format("unknown feature `{}`", need),
                  likely_intended_word(need, names).empty()
                      ? fmt::format("add [features.{}], or say which feature it reads with `feature`", need)
                      : did_you_mean(need, names));
  return unresolved;
}

Match read_match(const TableReader& table) {
  std::map<std::string, std::string> sorted;
  for (const Setting& entry : table.field_entries("match", R"(match = { record_field = "trigger_field" })")) {
    if (!sorted.emplace(entry.name, table.text_of(entry)).second) {
      table.errors().add(entry.location, fmt::format("`match` has `{}` twice", entry.name), "remove one");
    }
  }
  Match match;
  for (const auto& [record_field, trigger_field] : sorted) {
    match.record_fields.push_back(record_field);
    match.trigger_fields.push_back(trigger_field);
  }
  return match;
}

void read_wait(const TableReader& table, NeedPlan& need) {
  const auto until = table.choice<Until>("until", until_names);
  need.until = until.value_or(Until::complete);
  need.shift = table.duration("shift", DurationRange::any).value_or(need.shift);
  need.tolerance = table.duration("tolerance", DurationRange::from_zero).value_or(need.tolerance);
  need.match = read_match(table);
  need.max_lag = table.time_limit("max_lag");
  if (involves_notification(need.until) || (!until && table.has("until"))) return;
  const auto refuse = [&](std::string_view name) {
    table.add_error(name, fmt::format("`{}` applies only to a need that waits for an ingested record", name),
                    R"(set until = "ingested" or "either", or remove it)");
  };
  if (need.tolerance != Duration::zero()) refuse("tolerance");
  if (!need.match.record_fields.empty()) refuse("match");
}

/// Fills in and checks what depends on the feature.
void fit_to_feature(const TableReader& table, const Plan& plan, NeedPlan& need) {
  const FeaturePlan& feature = plan.features[need.feature];
  if (need.key.empty()) need.key = feature.key;
  if (!feature.key.empty() && need.key.size() != feature.key.size()) {
    table.add_error("key",
                    fmt::format("the key of feature `{}` has {} field{}, but this one has {}", feature.name,
                                feature.key.size(), feature.key.size() == 1 ? "" : "s", need.key.size()),
                    "name one of the trigger's fields for each, in the same order");
  }
  if (need.max_age && !feature.aggregates.empty()) {
    table.add_error("max_age",
                    fmt::format("`max_age` does not apply to the aggregates of feature `{}`", feature.name),
                    "give the feature a `window`, or use `max_lag` to notice a stalled feed");
  }
  if (feature.source == unresolved) return;
  const SourcePlan& source = plan.sources[feature.source];
  if (need.slice.empty()) {
    need.slice = source.slice;
  } else if (source.slice.empty()) {
    table.add_error("slice", fmt::format("source `{}` has no slices", source.name),
                    "give it a `slice`, or remove this one");
  }
}

void read_upto(const TableReader& table, const Plan& plan, NeedPlan& need) {
  need.upto = table.choice<Upto>("upto", upto_names).value_or(Upto::instant);
  if (need.upto == Upto::instant || need.feature == unresolved) return;
  const FeaturePlan& feature = plan.features[need.feature];
  if (need.shift != Duration::zero()) {
    table.add_error("upto", "a need has `upto` or a `shift`, not both",
                    "`upto` chooses among the rows of the trigger's own time; remove one");
  }
  if (feature.store) {
    table.add_error(
        "upto",
        fmt::format("feature `{}` is read from a store, which has only its newest values", feature.name),
        "remove `upto`");
  }
}

NeedPlan read_need(const Setting& setting, const TableReader& trigger, const Plan& plan) {
  const TableReader table(&setting, fmt::format("need `{}` of {}", setting.name, trigger.title()),
                          {"feature", "key", "slice", "shift", "until", "tolerance", "match", "max_age",
                           "max_lag", "on_timeout", "default", "upto"},
                          trigger.errors());
  NeedPlan need{.name = setting.name, .feature = find_feature(table, setting.name, plan)};
  need.key = table.texts("key");
  need.slice = table.text("slice");
  need.max_age = table.time_limit("max_age");
  need.default_on_timeout = table.one_of("on_timeout", {"best", "default"}) == 1U;
  if (const Setting* values = table.find("default")) need.default_json = values->json();
  read_wait(table, need);
  read_upto(table, plan, need);
  if (need.feature != unresolved) fit_to_feature(table, plan, need);
  return need;
}

}  // namespace

void check_upto_sources(const Setting& root, const Plan& plan, FileErrors& errors) {
  for (const TriggerPlan& trigger : plan.triggers) {
    for (const NeedPlan& need : trigger.needs) {
      const FeaturePlan& feature = plan.features[need.feature];
      if (need.upto == Upto::instant ||
          root_source(plan, feature.source) == root_source(plan, trigger.source))
        continue;
      errors.add(
          root.find("triggers")->find(trigger.name)->find("needs")->find(need.name)->find("upto")->location,
          fmt::format("`upto` is for a feature of the trigger's own source, but `{}` is computed from `{}`",
                      feature.name, plan.sources[feature.source].name),
          R"(to leave out the rows of the trigger's time, write shift = "-1ns")");
    }
  }
}

Duration default_expiry(const SourcePlan& source) {
  constexpr Duration grace = std::chrono::hours{1};
  return source.out_of_order && *source.out_of_order < forever - grace ? *source.out_of_order + grace
                                                                       : forever;
}

TriggerPlan read_trigger(const Setting& setting, const Plan& plan, FileErrors& errors) {
  const TableReader table(
      &setting, fmt::format("trigger `{}`", setting.name),
      {"source", "where", "id", "key", "timeout", "on_backlog", "on_degraded", "expire_after", "dedup",
       "needs", "derive", "rules", "otherwise", "event", "output", "start"},
      errors);
  TriggerPlan trigger{.name = setting.name};
  table.require("source", "name the source of its records");
  trigger.source = table.one_of("source", names_of(plan.sources)).value_or(unresolved);
  trigger.where = read_where(table, time_rules_of(plan, trigger.source));
  trigger.id = table.text("id");
  trigger.key = table.texts("key");
  trigger.timeout = table.duration("timeout", DurationRange::from_zero_or_never).value_or(trigger.timeout);
  trigger.count_backlog = table.one_of("on_backlog", {"wait", "count"}) == 1U;
  trigger.divert_degraded = table.one_of("on_degraded", {"emit", "divert"}) == 1U;
  trigger.expire_after =
      table.duration("expire_after", DurationRange::from_zero_or_never)
          .value_or(trigger.source == unresolved ? forever : default_expiry(plan.sources[trigger.source]));
  if (const Setting* dedup = table.find("dedup"); dedup != nullptr && dedup->text != "off") {
    trigger.dedup = table.duration("dedup", DurationRange::from_zero);
    if (trigger.dedup && !table.has("id"))
      table.add_error("dedup", "`dedup` finds no repeats without an `id`",
                      "name the field that identifies a trigger");
  }
  if (const Setting* start = table.find("start"); start != nullptr && start->text != "earliest") {
    trigger.starts_at_latest = start->text == "latest";
    if (!trigger.starts_at_latest)
      trigger.start =
          read_time_setting(table, *start, time_rules_of(plan, trigger.source)).value_or(EventTime{});
  }
  for (const Setting& need : table.entries("needs", "needs.NAME = {} for each feature")) {
    trigger.needs.push_back(read_need(need, table, plan));
  }
  read_rules(table, trigger);
  return trigger;
}

}  // namespace tidegate
