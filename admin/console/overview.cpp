#include <fmt/format.h>

#include <span>

#include "admin/console/views.hpp"
#include "base/count_text.hpp"
#include "base/display_text.hpp"
#include "base/terminal_text.hpp"
#include "messages/answers.hpp"

namespace tidegate::console {
namespace {

std::string rate(double per_second) {
  return fmt::format("{:.1f}", per_second);
}

std::string named_counts(const std::vector<std::uint64_t>& counts, std::span<const std::string_view> names) {
  std::vector<std::string> parts;
  for (std::size_t index = 0; index < std::min(counts.size(), names.size()); ++index) {
    if (counts[index] > 0) parts.push_back(fmt::format("{} {}", with_commas(counts[index]), names[index]));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string headline(const Health& health) {
  const std::string state = health.stopped ? "as of its last checkpoint"
                            : health.ready ? "ready, up " + display_duration(health.uptime)
                                           : fmt::format("not ready ({})", health.why_not);
  std::string text =
      printable(fmt::format("{}: {}, {} held", health.pipeline, state, with_commas(health.held)));
  if (health.at_held_limit) text += "\nIt holds as many triggers as it may, so it has slowed its reading.";
  if (health.sink_is_behind) text += "\nIts outputs do not keep up, so it has slowed its reading.";
  return text + '\n';
}

std::string section(const TextTable& table) {
  const std::string text = table.text();
  return text.empty() ? "" : '\n' + text;
}

std::string traffic(const AdminResponse& response) {
  // Checkpoints do not hold these counts, and zeros would mislead.
  if (response.health.stopped) return {};
  TextTable sources({"SOURCE", "RECORDS", "PER SECOND", "LATE", "REJECTED", "STATE"});
  for (const SourceInfo& row : response.sources) {
    sources.add({row.source, with_commas(row.records), rate(row.per_second), with_commas(row.late),
                 with_commas(row.rejected), row.paused ? "paused" : ""});
  }
  TextTable triggers({"TRIGGER", "DECISIONS", "PER SECOND", "DEGRADED", "HELD", "OLDEST", "TIMEOUT"});
  for (const TriggerInfo& row : response.triggers) {
    triggers.add({row.trigger, with_commas(row.decisions), rate(row.per_second), with_commas(row.degraded),
                  with_commas(row.held), row.held == 0 ? "" : display_duration(row.oldest_held),
                  display_duration(row.timeout)});
  }
  TextTable rules({"TRIGGER", "RULE", "TRUE FOR"});
  for (const TriggerInfo& row : response.triggers) {
    for (const RuleCount& rule : row.rules) rules.add({row.trigger, rule.rule, with_commas(rule.fired)});
  }
  return section(sources) + section(triggers) + section(rules);
}

}  // namespace

std::string alerts_text(const AdminResponse& response, bool only_open) {
  std::string text;
  for (const AlertInfo& alert : response.alerts) {
    if (only_open && !alert.open) continue;
    const std::string state =
        alert.open ? "OPEN for " + display_duration(response.now - alert.opened_at)
                   : fmt::format("closed {} ago, after {}", display_duration(response.now - alert.closed_at),
                                 display_duration(alert.closed_at - alert.opened_at));
    text += fmt::format(
        "{}: {}{}; owner: {}{}\n    {}\n", state,
        printable(alert.feature.empty() ? "source " + alert.source : "feature " + alert.feature),
        alert.slice.empty() ? "" : ", slice " + as_word(alert.slice), printable(alert.owner),
        alert.contact.empty() ? "" : fmt::format(" ({})", printable(alert.contact)), printable(alert.reason));
  }
  return response.alerts.empty() || !response.alerts.front().open ? "No alert is open.\n" + text : text;
}

std::string nodes_text(const AdminResponse& response) {
  TextTable table({"NODE", "STATE", "TASKS", "DETAILS"});
  for (const NodeInfo& row : response.nodes) {
    std::vector<std::string> details;
    details.reserve(row.details.size());
    for (const Detail& detail : row.details)
      details.push_back(fmt::format("{} {}", detail.name, detail.value));
    table.add({row.node, row.reachable ? "up" : "unreachable", fmt::format("{}", fmt::join(row.tasks, " ")),
               fmt::format("{}", fmt::join(details, ", "))});
  }
  return response.nodes.empty() ? "This node is not part of a cluster.\n" : table.text();
}

std::string status_text(const AdminResponse& response) {
  return headline(response.health) + alerts_text(response, true) + traffic(response) +
         (response.nodes.empty() ? "" : '\n' + nodes_text(response));
}

std::string top_text(const AdminResponse& response) {
  TextTable needs({"TRIGGER", "NEED", "OPEN", "WAITS", "ANSWERS"});
  for (const NeedInfo& row : response.needs) {
    needs.add({row.trigger, row.need, with_commas(row.open), named_counts(row.waits, wait_names),
               named_counts(row.statuses, status_names)});
  }
  TextTable keys({"TRIGGER", "BUSIEST KEY", "PER SECOND", "HELD"});
  for (const HotKey& row : response.hot_keys)
    keys.add({row.trigger, as_word(row.key), rate(row.per_second), with_commas(row.held)});
  return headline(response.health) + traffic(response) + section(needs) + section(keys);
}

}  // namespace tidegate::console
