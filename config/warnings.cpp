#include "config/warnings.hpp"

#include <fmt/core.h>

#include "base/time_text.hpp"
#include "connectors/file/dated_names.hpp"
#include "connectors/file/parquet_files.hpp"
#include "connectors/file/path_patterns.hpp"
#include "plan/alerts_plan.hpp"
#include "plan/derived_sources.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/topology.hpp"

namespace tidegate {
namespace {

using Warnings = std::vector<std::string>;

void warn_of_need(const Plan& plan, const TriggerPlan& trigger, const NeedPlan& need, Warnings& warnings) {
  const SourcePlan& source = plan.sources[root_source(plan, plan.features[need.feature].source)];
  if (!involves_watermark(need.until)) return;
  const std::string title = fmt::format("need `{}` of trigger `{}`", need.name, trigger.name);
  // Added to an EventTime, whose arithmetic saturates instead of overflowing.
  const Duration lag = std::min(source.out_of_order.value_or(source.max_delay.value_or(Duration{0})),
                                source.max_delay.value_or(forever));
  const Duration wait = EventTime{0} + lag + need.shift - EventTime{0};
  if (trigger.timeout < wait) {
    warnings.push_back(fmt::format(
        "{} can time out on healthy traffic{}: `timeout` is {}, but source `{}` is complete only after {} "
        "(`{}` + `shift`); raise `timeout` or lower those",
        title, need.until == Until::either ? " unless its record is ingested" : "",
        format_duration(trigger.timeout), source.name, format_duration(wait),
        source.max_delay == lag ? "max_delay" : "out_of_order"));
  }
  if (need.until == Until::complete && !source.out_of_order && !source.max_delay && source.follow) {
    warnings.push_back(fmt::format(
        "{} waits for the watermark of source `{}`, which cannot move in a live run unless its producers "
        "send watermark records; if they do not, set `out_of_order`, or `follow = false` for a finished file",
        title, source.name));
  }
}

/// Whether its records come from a job or a connector, which may stall, and not from where they happen.
bool is_output_of_a_job(const Plan& plan, std::size_t source) {
  const auto is_notified = [&](const FeaturePlan& feature) {
    return feature.source == source && feature.store;
  };
  const auto has_upstream = [&](const AlertRule& rule) { return rule.source == source && rule.upstream; };
  return plan.sources[source].changelog != Changelog::append ||
         std::ranges::any_of(plan.features, is_notified) ||
         (plan.alerts && std::ranges::any_of(plan.alerts->rules, has_upstream));
}

void warn_of_promises(const Plan& plan, Warnings& warnings) {
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (!plan.sources[source].max_delay || !is_output_of_a_job(plan, source)) continue;
    warnings.push_back(
        fmt::format("source `{}` has a `max_delay`, but looks like another job's output, where silence may "
                    "be a stall; answers would then be `complete` with old values; have that job send "
                    "watermark records or heartbeats instead",
                    plan.sources[source].name));
  }
}

void warn_of_trigger(const Plan& plan, const TriggerPlan& trigger, Warnings& warnings) {
  bool waits = false;
  for (const NeedPlan& need : trigger.needs) {
    warn_of_need(plan, trigger, need, warnings);
    waits = waits || (need.until != Until::none && need.until != Until::caught_up);
  }
  if (waits && trigger.timeout == forever) {
    warnings.push_back(
        fmt::format("trigger `{}` never times out, so while a feed is stalled its held triggers pile up, in "
                    "memory and then on disk; set a `timeout`",
                    trigger.name));
  }
  if (!trigger.needs.empty() && trigger.expire_after == forever) {
    warnings.push_back(
        fmt::format("trigger `{}` never expires, so the history of the features it needs grows without "
                    "bound; set `expire_after`",
                    trigger.name));
  }
  if (trigger.dedup && trigger.expire_after == forever) {
    warnings.push_back(
        fmt::format("trigger `{}` never expires, so the ids that `dedup` remembers grow without bound; set "
                    "`expire_after`",
                    trigger.name));
  }
  if (trigger.divert_degraded && plan.outputs.diverted.empty()) {
    warnings.push_back(
        fmt::format("trigger `{}` diverts degraded decisions, but they have nowhere to go; set `diverted` in "
                    "[outputs], or use --out",
                    trigger.name));
  }
}

/// Warns of settings that would make a table final too early, or never.
void warn_of_finalized(const Plan& plan, Warnings& warnings) {
  for (const auto& table : plan.finalize) {
    if (table->rules.strategy == Strategy::statistics || !table->is_written()) continue;
    if (!table->column.empty() && table->rules.margin == Duration{0}) {
      warnings.push_back(fmt::format(
          "`{}` is partitioned by `{}`, of which the source's watermark says nothing; set `margin` to how "
          "far that column can be behind, or use strategy = \"statistics\"",
          table->name, table->column));
    }
    for (const std::size_t index : sources_behind(plan, *table)) {
      const SourcePlan& source = plan.sources[index];
      if (source.out_of_order || source.max_delay || !source.debezium.heartbeat_table.empty() ||
          !source.follow)
        continue;
      warnings.push_back(
          fmt::format("`{}` is finalized by the watermark of source `{}`, which cannot move in a live run "
                      "unless its producers send watermark records; if they do not, set `out_of_order`",
                      table->name, source.name));
    }
  }
}

}  // namespace

std::vector<std::string> pipeline_warnings(const Plan& plan) {
  Warnings warnings;
  for (const FeaturePlan& feature : plan.features) {
    const SourcePlan& source = plan.sources[feature.source];
    if (feature.tumble && feature.ttl && *feature.ttl / 2 < *feature.tumble) {
      warnings.push_back(
          fmt::format("feature `{}` has a `ttl` shorter than two of its windows, so a closed window loses "
                      "rows while it is still read; remove `ttl`",
                      feature.name));
    }
    if (is_keyless_changelog(source)) {
      warnings.push_back(
          fmt::format("feature `{}` keeps each row until it is retracted, `ttl` or not, so its state grows "
                      "without bound if rows stay; give source `{}` a `primary_key`",
                      feature.name, source.name));
      continue;
    }
    if (feature.ttl || feature.window || feature.tumble) continue;
    warnings.push_back(
        fmt::format("feature `{}` keeps every key for ever, so its state grows without bound if new keys "
                    "keep coming; set {}",
                    feature.name, feature.aggregates.empty() ? "a `ttl`" : "a `window` or a `ttl`"));
  }
  for (const TriggerPlan& trigger : plan.triggers) warn_of_trigger(plan, trigger, warnings);
  warn_of_promises(plan, warnings);
  warn_of_finalized(plan, warnings);
  return warnings;
}

std::vector<std::string> missing_input_warnings(const Plan& plan) {
  Warnings warnings;
  for (const SourcePlan& source : plan.sources) {
    std::vector<std::string> paths = source.paths;
    paths.insert(paths.end(), source.history.paths.begin(), source.history.paths.end());
    for (const std::string& path : paths) {
      if (path == "-" || is_s3_path(path) || !expand_pattern(path).empty()) continue;
      warnings.push_back(fmt::format("source `{}`: no file matches {}", source.name, path));
    }
  }
  return warnings;
}

std::vector<std::string> rolled_file_warnings(const Plan& plan) {
  Warnings warnings;
  for (const SourcePlan& source : plan.sources) {
    // The partition of a Parquet file ends by itself.
    if (source.rolled || !source.follow || starts_with_parquet(source)) continue;
    for (const std::string& path : source.paths) {
      if (!glob_of_dated_names(expand_pattern(path))) continue;
      warnings.push_back(fmt::format(
          "source `{}`: the files of {} differ only in a date or an hour, but each is a partition, so in a "
          "live run an old one holds the watermark back; if they follow one another, set `rolled = true`",
          source.name, path));
    }
  }
  return warnings;
}

}  // namespace tidegate
