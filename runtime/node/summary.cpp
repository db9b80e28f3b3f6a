#include "runtime/node/summary.hpp"

#include <fmt/core.h>

#include "base/count_text.hpp"
#include "base/time_text.hpp"
#include "plan/finalize_plan.hpp"
#include "runtime/node/node.hpp"
#include "storage/history/view.hpp"

namespace tidegate {
namespace {

template <std::size_t Size>
std::string list_counts(const std::array<std::uint64_t, Size>& counts,
                        const std::array<std::string_view, Size>& names) {
  std::string list;
  for (std::size_t index = 0; index < Size; ++index) {
    if (counts[index] > 0)
      list += fmt::format("{}{} {}", list.empty() ? "" : ", ", with_commas(counts[index]), names[index]);
  }
  return list;
}

}  // namespace

std::string summarize(const Plan& plan, const RunResult& result) {
  const Counters& counters = result.counters;
  std::string text = fmt::format("{}, {} degraded", counted_with_commas(counters.decisions, "decision"),
                                 with_commas(counters.degraded));
  if (counters.diverted > 0) text += fmt::format(", {} diverted", with_commas(counters.diverted));
  if (counters.flaws > 0)
    text += fmt::format("; {} of the wrong type in keys, rules or columns",
                        counted_with_commas(counters.flaws, "value"));
  if (result.held > 0) text += fmt::format("; {} still held", counted_with_commas(result.held, "trigger"));
  text += '\n';

  const Counters::Outcomes* outcomes = counters.needs.data();
  std::size_t rules = 0;
  for (const TriggerPlan& trigger : plan.triggers) {
    for (const NeedPlan& need : trigger.needs) {
      if (const std::string statuses = list_counts(outcomes->statuses, status_names); !statuses.empty()) {
        text += fmt::format("  need {}.{}: {}; wait: {}\n", trigger.name, need.name, statuses,
                            list_counts(outcomes->waits, wait_names));
      }
      if (!result.read_stores && has_stored_values(plan.features[need.feature])) {
        const std::uint64_t found = outcomes->statuses[static_cast<std::size_t>(Status::found)];
        text += fmt::format("    a replay reads no store: {} took values from notifications, {} only gated\n",
                            with_commas(found), with_commas(outcomes->only_gated));
      }
      ++outcomes;
    }
    for (const Rule& rule : trigger.rules) {
      text += fmt::format("  rule {}.{}: true for {}{}\n", trigger.name, rule.name,
                          with_commas(counters.rules.of(rules++)), rule.shadow ? " (shadow)" : "");
    }
  }
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    const RecordCounts& counts = result.sources[source];
    text += fmt::format("  source {}: {}, {} late, {} rejected", plan.sources[source].name,
                        counted_with_commas(counts.used, "record"), with_commas(counts.late),
                        with_commas(counts.rejected));
    if (counts.duplicates > 0)
      text += fmt::format(", {} dropped", counted_with_commas(counts.duplicates, "duplicate trigger"));
    if (counts.resent > 0)
      text += fmt::format(", {} dropped", counted_with_commas(counts.resent, "resent record"));
    for (const auto& table : plan.finalize) {
      if (table->land == source) text += "; lands in " + table->destination();
    }
    text += '\n';
  }
  return text;
}

std::string describe_progress(const Node& node) {
  const Feeder& feeder = node.feeder();
  std::uint64_t records = 0;
  for (const SourceTotals& source : feeder.sources()) records += source.counts.used + source.counts.rejected;
  std::uint64_t consumed = 0;
  std::uint64_t available = 0;
  bool size_is_known = !node.topology().options.recorded;
  EventTime reached = EventTime::max();
  for (const InputPartition& partition : feeder.partitions()) {
    consumed += partition.reader->consumed();
    available += partition.reader->available();
    size_is_known &=
        partition.reader->descriptor() < 0 && node.topology().plan.sources[partition.source].kafka.empty();
    if (!partition.done && partition.greatest.finite()) reached = std::min(reached, partition.greatest);
  }
  std::string text = size_is_known && available > 0 ? fmt::format("{}%  ", 100 * consumed / available) : "";
  text += fmt::format("{}, {}", counted_with_commas(records, "record"),
                      counted_with_commas(feeder.status().decided, "decision"));
  if (reached.finite()) text += ", at " + format_time(window_start(reached, std::chrono::seconds{1}));
  return text;
}

}  // namespace tidegate
