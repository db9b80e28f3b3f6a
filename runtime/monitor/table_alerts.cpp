#include "runtime/monitor/table_alerts.hpp"

#include <fmt/format.h>

#include "base/display_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

void check_table_rule(const FinalizeAlertRule& rule, const TableReporter& table, const std::string& source,
                      EventTime started, EventTime now, AlertLog& log) {
  const FinalizeInfo status = table.status();
  // A restart must not close an alert because no watermark is known yet.
  const bool was_open = log.has_open(rule.name);
  const auto lags = [&](EventTime watermark) {
    return watermark == EventTime::min() ? was_open || started + rule.max_lag < now
                                         : watermark + rule.max_lag < now;
  };
  const auto age = [&](EventTime watermark) {
    return watermark.finite() ? fmt::format("is {} behind", display_duration(now - watermark))
                              : "has no watermark yet";
  };
  const bool is_behind = lags(status.watermark);
  bool is_explained = false;
  std::optional<Diagnosis> of_table;
  const std::vector<SliceWatermark> slices = table.slices();
  for (const SliceWatermark& slice : slices) {
    std::optional<Diagnosis> diagnosis;
    if (is_behind && lags(slice.watermark - table.plan().rules.margin)) {
      diagnosis = {
          Owner::source,
          fmt::format("the table `{}` {}, held back by {}, which {}", rule.table, age(status.watermark),
                      slice.slice.empty() ? "its input" : "the slice " + json_string(slice.label()),
                      age(slice.watermark))};
      is_explained = true;
    }
    if (slice.slice.empty()) {
      of_table = diagnosis;
    } else {
      log.update({rule.name, "", source, slice.label()},
                 {.now = now, .complete = slice.watermark, .published = status.watermark}, diagnosis,
                 rule.contacts);
    }
  }
  if (is_behind && !is_explained) {
    const bool lacks_input = slices.empty() && status.fault.empty();
    of_table = {
        lacks_input ? Owner::source : Owner::tidegate,
        fmt::format("the table `{}` {}: {}", rule.table, age(status.watermark),
                    lacks_input            ? "no slice has shown how far it has come"
                    : status.fault.empty() ? "its input is fresh, but rows are held or not committed yet"
                                           : status.fault)};
  }
  log.update({rule.name, "", source, ""}, {.now = now, .published = status.watermark}, of_table,
             rule.contacts);
}

}  // namespace

void check_table_alerts(const Topology& topology, const Finalizer& finalizer, EventTime started,
                        EventTime now, AlertLog& log) {
  const Plan& plan = topology.plan;
  if (!plan.alerts || topology.options.backfill) return;
  for (const FinalizeAlertRule& rule : plan.alerts->tables) {
    const TableReporter* table = finalizer.reporter(rule.table);
    if (table == nullptr) continue;
    const std::vector<std::size_t> sources = sources_behind(plan, table->plan());
    const bool has_one = !table->plan().reads_snapshots() && sources.size() == 1;
    check_table_rule(rule, *table, has_one ? plan.sources[sources.front()].name : "", started, now, log);
  }
}

}  // namespace tidegate
