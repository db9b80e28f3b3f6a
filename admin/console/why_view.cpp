#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "admin/console/views.hpp"
#include "base/display_text.hpp"
#include "base/terminal_text.hpp"

namespace tidegate::console {
namespace {

std::string line(std::string_view label, std::string_view text) {
  return text.empty() ? "" : fmt::format("    {:<11}{}\n", label, printable(text));
}

std::string outlook(const HeldTrigger& held, bool stopped) {
  if (held.timeout == forever) return "It has no timeout, so it waits until its needs are met.";
  if (held.time_left) return fmt::format("It times out in {}.", display_duration(*held.time_left));
  return fmt::format("Its timeout of {} starts once {}.", display_duration(held.timeout),
                     stopped ? "the node runs again" : "the backlog has been read");
}

std::string watermark_place(const HeldNeed& need) {
  if (need.watermark == EventTime::min()) return "nowhere yet";
  if (!need.short_by) return time_label(need.watermark);
  if (need.short_by->count() == 0) return time_label(need.watermark) + ", which it has to pass";
  return fmt::format("{}, {} short", time_label(need.watermark), display_duration(*need.short_by));
}

std::string rules_text(const std::vector<RuleInfo>& rules) {
  std::string text;
  for (const RuleInfo& rule : rules) {
    const std::string then = rule.then.empty() ? "" : ", " + printable(rule.then);
    text += fmt::format("  Rule {} {}{}{}.\n", as_word(rule.rule),
                        rule.result_json.empty() ? "waits" : "is " + printable(rule.result_json),
                        rule.result_json == "true" ? then : "", rule.shadow ? " (shadow)" : "");
    text += line("when", rule.when);
    std::string_view label = "reads";
    for (const RuleInfo::Read& read : rule.reads)
      text += line(std::exchange(label, ""),
                   read.name + (read.value_json.empty() ? " is not known yet" : " = " + read.value_json));
  }
  return text;
}

auto cause_of(const HeldNeed& need) {
  return std::tie(need.waits_for, need.reason, need.source, need.slice, need.watermark, need.short_by,
                  need.partition, need.owner, need.contact);
}

/// Needs that wait for one cause.
std::string open_needs(const std::vector<const HeldNeed*>& needs) {
  const HeldNeed& need = *needs.front();
  if (need.waits_for == "key")
    return fmt::format("  Need {} waits for its key, {}.\n", as_word(need.need), printable(need.key));
  std::vector<std::string> names;
  std::string reads;
  for (const HeldNeed* one : needs) {
    names.push_back(as_word(one->need));
    reads += line(reads.empty() ? "reads" : "",
                  fmt::format("feature {}, {}key {}, at {} (until {})", one->feature,
                              one->slice.empty() ? "" : fmt::format("slice {}, ", as_word(one->slice)),
                              as_word(one->key), time_label(one->read_time), one->until));
  }
  std::string text =
      fmt::format("  {} {} {} for {} {}.\n", needs.size() == 1 ? "Need" : "Needs", fmt::join(names, ", "),
                  needs.size() == 1 ? "waits" : "wait", need.waits_for == "notification" ? "a" : "the",
                  printable(need.waits_for.empty() ? "answer" : need.waits_for));
  text += line("cause", need.reason) + reads;
  text += line("watermark", watermark_place(need));
  if (need.partition) {
    text += line("held by", fmt::format("source {}, partition {}{}", need.source, *need.partition,
                                        need.partition_name.empty() ? "" : " (" + need.partition_name + ")"));
  }
  std::set<std::uint64_t> tasks;
  for (const HeldNeed* one : needs) {
    if (one->task) tasks.insert(*one->task);
  }
  text += line("task", fmt::format("{}", fmt::join(tasks, ", ")));
  if (need.owner.empty()) return text;
  const std::string whom =
      need.owner == "source" ? fmt::format("the owner of the source {}", need.source)
      : need.owner == "publisher"
          ? fmt::format("the publisher of {}", needs.size() == 1 ? need.feature : need.source)
          : "whoever runs tidegate";
  return text + line("page", need.contact.empty() ? whom : fmt::format("{}: {}", whom, need.contact));
}

std::string held_text(const HeldTrigger& held, bool stopped) {
  std::string text = fmt::format(
      "{} is held{}. {}\n  Trigger {}, key {}, time {}, partition {}, position {}.\n", as_word(held.id),
      stopped ? "" : ", and has waited " + display_duration(held.waited), outlook(held, stopped),
      printable(held.trigger), as_word(held.key), time_label(held.time), held.partition, held.position);
  std::vector<std::vector<const HeldNeed*>> by_cause;
  for (const HeldNeed& need : held.needs) {
    if (!need.answer_json.empty()) continue;
    const auto group = std::ranges::find_if(by_cause, [&](const auto& known) {
      return need.waits_for != "key" && cause_of(*known.front()) == cause_of(need);
    });
    (group == by_cause.end() ? by_cause.emplace_back() : *group).push_back(&need);
  }
  for (const auto& needs : by_cause) text += open_needs(needs);
  for (const HeldNeed& need : held.needs) {
    if (!need.answer_json.empty())
      text +=
          fmt::format("  Need {} is answered: {}\n", as_word(need.need), printable_json(need.answer_json));
  }
  return text + rules_text(held.rules);
}

std::string decided_text(const RecentDecision& decided) {
  std::string text =
      fmt::format("{} was released after {}.\n", as_word(decided.id), display_duration(decided.waited));
  if (!decided.need.empty())
    text += line("by", fmt::format("{}, on the need {}", decided.released_by, as_word(decided.need)));
  return text + line("cause", decided.reason) + line("verdict", decided.verdict) +
         line("decision", printable_json(decided.decision_json)) + rules_text(decided.rules);
}

}  // namespace

std::string why_text(const AdminResponse& response) {
  std::string text;
  for (const HeldTrigger& held : response.held) text += held_text(held, response.health.stopped);
  for (const RecentDecision& decided : response.decided) text += decided_text(decided);
  return text;
}

}  // namespace tidegate::console
