#include "cli/explain/costs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/time_text.hpp"
#include "plan/topology.hpp"

namespace tidegate {
namespace {

std::string fields(const std::vector<std::string>& names) {
  return fmt::format("`{}`", fmt::join(names, "`, `"));
}

std::string setting(std::string_view name, Duration value) {
  return fmt::format("`{}` ({})", name, format_duration(value));
}

void suggest(Cost& cost, std::string_view way) {
  cost.cheaper.append(cost.cheaper.empty() ? "" : "; ").append(way);
}

/// Names the setting that limits how long a feature's rows count. Empty if they count for ever.
std::string lifetime(const FeaturePlan& feature) {
  const Duration ttl = feature.ttl.value_or(forever);
  if (feature.window && *feature.window <= ttl) return setting("window", *feature.window);
  if (feature.tumble && *feature.tumble <= ttl) return setting("tumble", *feature.tumble);
  return feature.ttl ? setting("ttl", ttl) : "";
}

/// The trigger that may read the feature furthest in the past, or null.
const TriggerPlan* slowest_reader(const Plan& plan, std::size_t feature) {
  const TriggerPlan* slowest = nullptr;
  for (const TriggerPlan& trigger : plan.triggers) {
    if (std::ranges::find(trigger.needs, feature, &NeedPlan::feature) == trigger.needs.end()) continue;
    if (slowest == nullptr || trigger.expire_after > slowest->expire_after) slowest = &trigger;
  }
  return slowest;
}

/// Says what bounds the state. Rows are dropped once the setting named by `limit` has passed and `reader` can
/// no longer ask for them. Without a `limit` the state is unbounded, and `growth` says how it grows.
void set_bound(Cost& cost, const TriggerPlan* reader, const std::string& limit, const std::string& growth) {
  cost.bounded = !limit.empty();
  cost.bound = cost.bounded ? "by " + limit : growth;
  if (reader == nullptr) {
    cost.bound += "; with `--state`, older versions stay for an hour";
  } else if (reader->expire_after == forever) {
    cost.bounded = false;
    cost.bound = fmt::format("every version stays, since trigger `{}` never expires", reader->name);
    suggest(cost, fmt::format("set `expire_after` on trigger `{}`", reader->name));
  } else {
    cost.bound += fmt::format("; older versions stay for {} of trigger `{}`",
                              setting("expire_after", reader->expire_after), reader->name);
  }
}

Cost latest_cost(const SourcePlan& source, const FeaturePlan& feature) {
  return {fmt::format("the recent versions of one row for each {}", fields(feature.key)),
          source.changelog == Changelog::append
              ? "an answer is the key's newest row as of a trigger's time"
              : "the key is the primary key, so each change replaces the key's only row"};
}

Cost window_cost(const FeaturePlan& feature) {
  if (!lifetime(feature).empty()) {
    return {fmt::format("the time and aggregated fields of each row that still counts, by {}",
                        fields(feature.key)),
            feature.tumble ? "a window is folded from its rows once the watermark closes it"
                           : "rows stop counting one by one as time passes"};
  }
  if (std::ranges::any_of(feature.aggregates, [](const Aggregate& one) {
        return one.function == AggregateFunction::quantile || one.function == AggregateFunction::median;
      })) {
    return {.state = fmt::format("the time and aggregated fields of every row, by {}", fields(feature.key)),
            .why = "an exact quantile needs every number, so no row is folded",
            .cheaper = "give the feature a `window`"};
  }
  const bool distinct = std::ranges::any_of(feature.aggregates, [](const Aggregate& one) {
    return one.function == AggregateFunction::distinct && one.parameter.empty();
  });
  return {fmt::format("a running total{} for each {}, and the recent rows",
                      distinct ? " and every distinct value" : "", fields(feature.key)),
          "appended rows never change, so old ones are folded and dropped"};
}

Cost table_history_cost(const SourcePlan& source, const FeaturePlan& feature) {
  const std::string state = fmt::format("the recent versions of every row ({}) under its {}",
                                        fields(source.primary_key), fields(feature.key));
  if (feature.aggregates.empty())
    return {state, "when a key's newest row is deleted, the next newest answers"};
  return {.state = state,
          .why = "a change takes the row's earlier values out of the aggregates",
          .cheaper = "if rows never change, read them from an `append` source"};
}

}  // namespace

Cost source_cost(const Plan& plan, std::size_t index) {
  const SourcePlan& source = plan.sources[index];
  const bool sliced = !source.slice.empty();
  Cost cost{sliced ? "for each partition, its position and a watermark for each slice"
                   : "each partition's position and watermark",
            "to find late records, and to go on after a restart", true,
            sliced ? "by the partitions and `limits.slices`" : "by the number of partitions"};
  if (source.max_delay) {
    cost.state += "; each watermark of `max_delay` that has made a record late";
    cost.why += "; to give the same answers with `replay --as-run`";
  }
  if (!source.history.paths.empty()) cost.why += "; to read `history` only once";
  if (source.from) {
    cost.state += "; the place of each record whose trigger is held";
    cost.why += "; to keep the watermark behind those triggers";
    cost.bound += ", and the held triggers";
  } else if (source.dedup) {
    cost.state += "; the id and time of each recent record";
    cost.why += "; to drop a record that was sent again";
    cost.bound += ", and " + setting("within", source.dedup->within);
  } else if (source.format == Format::debezium && has_readers(plan, index)) {
    cost.state += "; each row's greatest time and revision";
    cost.why += "; to apply changes in the order of the log";
    cost.bounded = false;
    cost.bound = "an entry for each row of the table; a deleted row's goes after a day";
  }
  return cost;
}

Cost land_cost(const FinalizePlan& table) {
  return {"the rows that the table does not have yet, and nothing for each key",
          "rows wait so that files are of a useful size", true,
          fmt::format("by {} and 64 MB; the source pauses if the table falls 128 MB behind",
                      setting("commit_every", table.commit_every))};
}

Cost table_cost(const Plan& plan, std::size_t feature) {
  const FeaturePlan& definition = plan.features[feature];
  const SourcePlan& source = plan.sources[definition.source];
  const bool keeps_values = source.format == Format::debezium;
  Cost cost{fmt::format("for every row ({}), the {} that it has belonged to{}", fields(source.primary_key),
                        fields(definition.key), keeps_values ? ", and its values" : ""),
            fmt::format("a change can move a row to another key, and the old key must lose it{}",
                        keeps_values ? "; Debezium leaves out large values that did not change" : "")};
  suggest(cost,
          fmt::format("if a row's {} never changes and deletes carry it, add it to `primary_key` of source "
                      "`{}`: this step goes",
                      fields(definition.key), source.name));
  set_bound(cost, slowest_reader(plan, feature), keeps_values ? "" : lifetime(definition),
            "it grows with the primary keys, deleted ones too");
  return cost;
}

Cost history_cost(const Plan& plan, std::size_t feature) {
  const FeaturePlan& definition = plan.features[feature];
  const SourcePlan& source = plan.sources[definition.source];
  const FeatureLayout layout = feature_layout(plan, feature);
  std::string limit = lifetime(definition);
  std::string growth = "it grows with the keys";
  Cost cost;
  switch (layout.shape) {
    case HistoryShape::latest:
      cost = latest_cost(source, definition);
      break;
    case HistoryShape::window:
      cost = window_cost(definition);
      break;
    case HistoryShape::table:
      cost = table_history_cost(source, definition);
      growth = "it grows with the primary keys";
      break;
    case HistoryShape::multiset:
      cost = {fmt::format("the aggregated fields of every row that is not retracted, by {}",
                          fields(definition.key)),
              "without a primary key, a retraction has to find an equal row"};
      growth = "it grows with the rows that stand, even past a `ttl`";
      limit.clear();
      break;
  }
  if (layout.notifies || !layout.matches.empty())
    cost.state += ", and the times at which records were ingested";
  const TriggerPlan* reader = slowest_reader(plan, feature);
  if (reader == nullptr && !definition.publish)
    suggest(cost, "remove it: no trigger needs it and it is not published");
  if (!definition.values && definition.aggregates.empty())
    suggest(cost, "list the `values` to keep, not whole rows");
  if (limit.empty() && layout.shape != HistoryShape::multiset)
    suggest(cost, "set a `ttl` if old rows may be forgotten");
  set_bound(cost, reader, limit, growth);
  return cost;
}

Cost publisher_cost(const SourcePlan& source, const FeaturePlan& feature, const PublishPlan& publication) {
  Cost cost{
      "nothing for each row: only the changes that wait for the watermark, and the last one written",
      "old and new values are both read from the feature's history", true,
      source.out_of_order
          ? fmt::format("by {} of source `{}`", setting("out_of_order", *source.out_of_order), source.name)
          : fmt::format("by the watermark records of source `{}`, if it has any", source.name)};
  if (publication.changelog == Changelog::retract && !feature.tumble) {
    suggest(cost,
            "publish as `upsert` if the reader keeps rows by key: an update is then one record, not two");
  }
  return cost;
}

Cost dedup_cost(const TriggerPlan& trigger) {
  Cost cost{"the id and time of each recent trigger, by partition", "to drop a trigger whose id came before"};
  cost.bounded = trigger.expire_after != forever;
  if (cost.bounded) {
    cost.bound = fmt::format("by {} plus {}", setting("dedup", trigger.dedup.value_or(Duration{0})),
                             setting("expire_after", trigger.expire_after));
  } else {
    cost.bound = "every id stays, since the trigger never expires";
    suggest(cost, "set `expire_after`");
  }
  return cost;
}

Cost trigger_cost(const Plan& plan, const TriggerPlan& trigger) {
  if (trigger.needs.empty()) return {"nothing", "it has no needs to wait for", true, "it holds nothing"};
  const std::size_t most = plan.limits.held_triggers_hard;
  const std::string limit =
      most == Limits::none ? "the disk's size" : fmt::format("`limits.held_triggers_hard` ({})", most);
  Cost cost{"each waiting trigger, with the answers that it has so far",
            "a decision is released whole, once"};
  cost.bounded = trigger.timeout != forever;
  if (cost.bounded) {
    cost.bound = fmt::format("by {} and {}", setting("timeout", trigger.timeout), limit);
  } else {
    cost.bound = fmt::format("it grows while a feed is stalled, until the run fails at {}", limit);
    suggest(cost, "set a `timeout`");
  }
  return cost;
}

}  // namespace tidegate
