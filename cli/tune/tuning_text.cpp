#include <fmt/core.h>

#include <algorithm>

#include "base/display_text.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "cli/tune/tuning.hpp"

namespace tidegate {
namespace {

constexpr std::size_t most_slices = 8;

/// A name as a TOML key, which also keeps control characters off the terminal.
std::string key(const std::string& name) {
  constexpr std::string_view bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  return !name.empty() && name.find_first_not_of(bare) == std::string::npos ? name : json_string(name);
}

std::string share(std::size_t part, std::size_t whole) {
  if (part == 0) return "0";
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  return percent < 0.01 ? fmt::format("{} (<0.01%)", part) : fmt::format("{} ({:.2f}%)", part, percent);
}

std::string percentiles(const DurationDistribution& durations) {
  const auto at = [&](double allowed) { return format_duration(durations.covering(allowed)); };
  return fmt::format("p50 {}, p90 {}, p99 {}, p99.9 {}, max {}", at(0.5), at(0.1), at(0.01), at(0.001),
                     at(0));
}

std::string title(const NeedPlan& need, const Tuning::Slice& slice) {
  if (need.slice.empty()) return "need " + key(need.name);
  return fmt::format("need {}, slice {}", key(need.name), slice.name ? '"' + *slice.name + '"' : "null");
}

std::string slice_table(const Tuning& tuning, const TriggerPlan& trigger, const Tuning::Slice& slice) {
  const auto row = [](std::string_view first, std::string_view second, std::string_view third,
                      std::string_view fourth) {
    return fmt::format("  {:<18}{:>18}{:>18}{:>18}\n", first, second, third, fourth);
  };
  const std::size_t count = slice.waits.size();
  std::string out = fmt::format("  wait: {}\n", percentiles(slice.waits));
  if (slice.waits.endless() > 0) {
    out += fmt::format("  never met in the recording: {}", share(slice.waits.endless(), count));
    if (slice.waits.endless() < count)
      out += "; the others within " + format_duration(slice.waits.covering_measurable(0));
    out += '\n';
  }
  out += row("timeout", "timed out", "values differ", "degraded");
  for (std::size_t at = 0; at < slice.trials.size(); ++at) {
    const std::optional<Duration>& timeout = tuning.candidates[at];
    const Effects& effects = slice.trials[at];
    out += row(timeout ? format_duration(*timeout) + (timeout == trigger.timeout ? " (now)" : "")
                       : "no waiting at all",
               share(effects.timed_out, count), share(effects.differ, count), share(effects.degraded, count));
  }
  return out;
}

std::string need_tables(const Tuning& tuning, const TriggerPlan& trigger, const NeedPlan& plan,
                        const Tuning::Need& need) {
  std::vector<const Tuning::Slice*> slices;
  slices.reserve(need.slices.size());
  for (const Tuning::Slice& slice : need.slices) slices.push_back(&slice);
  std::string out;
  if (slices.size() > most_slices) {
    std::ranges::stable_sort(slices, std::greater(), [](const Tuning::Slice* slice) {
      return std::pair(slice->waits.covering(0.1), slice->waits.size());
    });
    out += fmt::format("Trigger {}, need {}: the {} slowest of {} slices follow; --json has all.\n\n",
                       key(trigger.name), key(plan.name), most_slices, slices.size());
    slices.resize(most_slices);
  }
  for (const Tuning::Slice* slice : slices) {
    out += fmt::format("Trigger {}, {}: {} triggers\n{}", key(trigger.name), title(plan, *slice),
                       slice->waits.size(), slice_table(tuning, trigger, *slice));
    if (tuning.plan.features[plan.feature].store)
      out += "  A replay reads no store: only the values that notifications carry are compared.\n";
    out += '\n';
  }
  return out;
}

std::string source_figures(const SourcePlan& plan, const Tuning::Source& source) {
  std::string out = fmt::format("Source {}: {} records, {} watermark records\n", key(plan.name),
                                source.records, source.watermark_records);
  if (source.records == 0) return out + '\n';
  return out + fmt::format("  disorder: {}\n  late with out_of_order {} (now): {}\n\n",
                           percentiles(source.disorder),
                           plan.out_of_order ? format_duration(*plan.out_of_order) : "unset",
                           share(source.late_now, source.records));
}

std::string source_advice(const SourcePlan& plan, const Tuning::Source& source) {
  std::string out = fmt::format("[sources.{}]\n", key(plan.name));
  if (source.records == 0) return out + "# No records, so nothing to go by.\n\n";
  out += source.out_of_order
             ? fmt::format("out_of_order = \"{}\"\n", format_duration(*source.out_of_order))
             : "# Leave out_of_order unset: the producers' watermark records move the watermark.\n";
  out += fmt::format("# late: {}\n", share(source.late, source.records));
  if (!source.meets_target)
    out += "# This misses the target: watermark records overtake the records they cover.\n";
  return out + '\n';
}

std::string trigger_advice(const TriggerPlan& plan, const Tuning::Trigger& trigger, double allowed) {
  if (plan.needs.empty()) return {};
  std::string out = fmt::format("[triggers.{}]\n", key(plan.name));
  if (trigger.decisions == 0) return out + "# No triggers, so nothing to go by.\n\n";
  out += fmt::format("timeout = \"{}\"\n# timed out: {}; values differ: {}; degraded: {}\n",
                     format_duration(trigger.timeout), share(trigger.effects.timed_out, trigger.decisions),
                     share(trigger.effects.differ, trigger.decisions),
                     share(trigger.effects.degraded, trigger.decisions));
  if (!trigger.meets_target) {
    out += fmt::format(
        "# No timeout meets the target: {} wait for what the recording never brings.\n"
        "# Record the features for longer than the triggers, or have quiet feeds send watermark records.\n",
        share(trigger.never_met, trigger.decisions));
    return out + '\n';
  }
  std::size_t missed = 0;
  for (std::size_t need = 0; need < plan.needs.size(); ++need) {
    for (const Tuning::Slice& slice : trigger.needs[need].slices) {
      if (slice.recommended.timed_out <= allowance(slice.waits.size(), allowed) || ++missed > most_slices)
        continue;
      out += fmt::format("# On its own, {} misses the target: {} time out.\n", title(plan.needs[need], slice),
                         share(slice.recommended.timed_out, slice.waits.size()));
    }
  }
  if (missed > most_slices) out += fmt::format("# So do {} more slices.\n", missed - most_slices);
  return out + '\n';
}

std::string table_report(const TableTuning& table, double allowed) {
  constexpr std::string_view columns = "  {:<14}{:>10}{:>18}{:>16}{:>16}\n";
  const auto row = [&](const TableTuning::Trial& trial, std::string_view note) {
    const auto lag = [&](double longer) {
      return trial.lag.size() == 0 ? "none yet" : display_duration(trial.lag.covering(longer));
    };
    return fmt::format(columns, fmt::format("{}{}", trial.commits, note), format_duration(trial.margin),
                       share(trial.late, table.past_commits), lag(0.5), lag(0));
  };
  std::string out = fmt::format("Table {}: {} past commits\n", key(table.name), table.past_commits);
  out += fmt::format(columns, "commits", "margin", "late commits", "usual lag", "longest lag") +
         row(table.now, " (now)");
  for (const TableTuning::Trial& trial : table.candidates) out += row(trial, "");
  out += fmt::format("\n[finalize.{}]\n", key(table.name));
  if (table.candidates.empty()) return out + "# Too few commits to go by.";
  return out + fmt::format(
                   "commits = {}\nmargin = \"{}\"\n# The least lag with which at most {:.6g}% of commits "
                   "reach behind the watermark.",
                   table.candidates.front().commits, format_duration(table.candidates.front().margin),
                   100 * allowed);
}

std::string traffic_report(const Tuning& tuning) {
  const Plan& plan = tuning.plan;
  std::string figures;
  std::string advice;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (plan.sources[source].from) continue;
    figures += source_figures(plan.sources[source], tuning.sources[source]);
    advice += source_advice(plan.sources[source], tuning.sources[source]);
  }
  for (std::size_t index = 0; index < plan.triggers.size(); ++index) {
    const TriggerPlan& trigger = plan.triggers[index];
    for (std::size_t need = 0; need < trigger.needs.size(); ++need)
      figures += need_tables(tuning, trigger, trigger.needs[need], tuning.triggers[index].needs[need]);
    advice += trigger_advice(trigger, tuning.triggers[index], tuning.allowed);
  }
  return fmt::format(
      "{0}# Recommended, so that at most {1:.6g}% of triggers time out and {1:.6g}% of records are "
      "late:\n\n{2}"
      "# Checked in {3} replays. Each table row is a replay with only that timeout changed (no waiting:\n"
      "# until = \"none\"). The figures under the recommended lines are from one with all of those lines.",
      figures, 100 * tuning.allowed, advice, tuning.replays);
}

}  // namespace

std::string tuning_text(const Tuning& tuning) {
  std::string out = tuning.replays > 0 ? traffic_report(tuning) : "";
  for (const TableTuning& table : tuning.tables)
    out += (out.empty() ? "" : "\n\n") + table_report(table, tuning.allowed);
  if (tuning.replays == 0 && !tuning.plan.triggers.empty())
    out += "\n\n# To tune timeouts too, set `arrival` on every source.";
  return out;
}

}  // namespace tidegate
