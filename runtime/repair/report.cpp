#include "runtime/repair/report.hpp"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <array>

#include "base/display_text.hpp"
#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/json_text.hpp"
#include "base/terminal_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

std::string time_or(EventTime time, std::string_view otherwise) {
  return time.finite() ? format_time(time) : std::string(otherwise);
}

/// What the report calls the standby view.
std::string_view other_view(RepairState state) {
  return state == RepairState::swapped ? "old" : "staged";
}

Json key_json(const KeyComparison& key, std::string_view other) {
  const auto side = [](const std::string& values, EventTime time) {
    return Json::object({{"as_of", Json::raw(time_json(time))}, {"values", Json::raw(values)}});
  };
  return Json::object({{"feature", key.feature},
                       {"key", Json::array(key.key)},
                       {"window_end", key.is_window ? Json::raw(time_json(key.live_time)) : Json()},
                       {"differs", key.differs},
                       {"live", side(key.live, key.live_time)},
                       {other, side(key.other, key.other_time)}});
}

Json keys_json(const std::vector<KeyComparison>& keys, std::string_view other) {
  return Json::array(keys, [&](const KeyComparison& key) { return key_json(key, other); });
}

Json feature_json(const FeatureReport& feature) {
  return Json::object({{"live_entities", feature.live_entities},
                       {"staged_entities", feature.staged_entities},
                       {"missing", feature.missing},
                       {"kept_live", feature.kept_live},
                       {"duplicates", feature.duplicates},
                       {"older", feature.older},
                       {"differing", feature.differing},
                       {"live_newest", Json::raw(time_json(feature.live_newest))},
                       {"replayed_newest", Json::raw(time_json(feature.replayed_newest))},
                       {"staged_newest", Json::raw(time_json(feature.staged_newest))},
                       {"store_differing", feature.store_differing},
                       {"examples", keys_json(feature.examples, "staged")}});
}

std::string verdict(const RepairReport& report) {
  switch (report.state) {
    case RepairState::none:
      return "No repair has been started.";
    case RepairState::replaying:
      return "The slice is being replayed, and its publisher is isolated.";
    case RepairState::ready:
      return "The checks pass. Nothing changes, and the publisher stays isolated, until `swap` or `discard`.";
    case RepairState::refused:
      return "The checks do not pass. The publisher stays isolated until `swap` or `discard`.";
    case RepairState::swapped:
      return "The repaired view is live. The old one is kept for `compare` and `rollback`, until `discard`.";
    case RepairState::rolled_back:
      return "The old view is live again. The staged one is kept for `compare`, until `discard`.";
    case RepairState::discarded:
      return "The repair is over, and only the live view is kept.";
    case RepairState::nothing_newer:
      if (report.records_used == 0) {
        return "A repair cannot help: the source has nothing newer, since no record of this slice was read. "
               "If --slice, --file and --from are right, the fault is upstream.";
      }
      return "A repair cannot help: the source has nothing newer than the live view, and nothing that "
             "differs. The fault is upstream.";
    case RepairState::failed:
      return "The replay failed, and nothing was changed: " + report.failure;
  }
  return {};
}

std::string key_line(const KeyComparison& key, std::string_view other) {
  const auto side = [](const std::string& values, EventTime time) {
    return values.empty() ? "nothing" : fmt::format("{} as of {}", values, time_or(time, "no row"));
  };
  if (key.is_window) {
    return fmt::format("{}, the window until {}: live {}, {} {}", Json::array(key.key).dump(),
                       format_time(key.live_time), key.live.empty() ? "nothing" : key.live, other,
                       key.other.empty() ? "nothing" : key.other);
  }
  const bool looks_same = key.live == key.other && key.live_time == key.other_time;
  const auto quote = [](std::string* out, const std::string& field) { *out += json_string(field); };
  return fmt::format("{}: live {}, {} {}{}", absl::StrJoin(key.key, ",", quote),
                     side(key.live, key.live_time), other, side(key.other, key.other_time),
                     key.differs && looks_same ? "; earlier values differ" : "");
}

void add_feature(std::vector<std::string>& lines, const FeatureReport& feature) {
  lines.push_back("feature " + feature.name);
  lines.push_back(fmt::format("  entities             live {}, staged {}; {} missing from the replay",
                              feature.live_entities, feature.staged_entities, feature.missing));
  lines.push_back(fmt::format("  duplicate keys       {}", feature.duplicates));
  lines.push_back(fmt::format("  greatest event time  live {}, replayed {}, staged {}",
                              time_or(feature.live_newest, "none"), time_or(feature.replayed_newest, "none"),
                              time_or(feature.staged_newest, "none")));
  lines.push_back(fmt::format("  newer live values    {}, which stay", feature.kept_live));
  lines.push_back(fmt::format("  differing values     {}", feature.differing));
  for (const KeyComparison& key : feature.examples) lines.push_back("    " + key_line(key, "staged"));
  if (feature.store_differing)
    lines.push_back(fmt::format("  differing in store   {}", *feature.store_differing));
}

}  // namespace

std::string_view name_of(RepairState state) {
  constexpr std::array<std::string_view, 9> names{"none",      "replaying",     "ready",
                                                  "refused",   "swapped",       "rolled_back",
                                                  "discarded", "nothing_newer", "failed"};
  const auto index = static_cast<std::size_t>(state);
  if (index >= names.size()) throw Failure("a repair has an unknown state");
  return names[index];
}

std::string as_json(const RepairReport& report) {
  Json features = Json::object();
  for (const FeatureReport& feature : report.features) features.add(feature.name, feature_json(feature));
  return Json::object({{"source", report.source},
                       {"slice", report.slice},
                       {"state", name_of(report.state)},
                       {"message", verdict(report)},
                       {"refusal", Json::string_or_null(report.refusal)},
                       {"replayed", Json::string_or_null(report.replayed)},
                       {"records_read", report.records_read},
                       {"records_used", report.records_used},
                       {"rejects", report.rejects},
                       {"first_reject", Json::string_or_null(report.first_reject)},
                       {"watermark", Json::raw(time_json(report.watermark))},
                       {"raises_watermark", report.raises_watermark},
                       {"features", std::move(features)},
                       {"revised_windows", report.revised_windows},
                       {"partitions", Json::array(report.partitions)},
                       {"failed_checks", Json::array(report.failed_checks)},
                       {"writing_store", report.writing_store},
                       {"store_written", report.store_written},
                       {"store_kept", report.store_kept},
                       {"keys", keys_json(report.keys, other_view(report.state))}})
      .dump();
}

std::string as_text(const RepairReport& report) {
  std::vector<std::string> lines;
  lines.reserve(report.keys.size());
  for (const KeyComparison& key : report.keys)
    lines.push_back(fmt::format("{} {}", key.feature, key_line(key, other_view(report.state))));
  if (lines.empty()) {
    lines.push_back(fmt::format("{}{}: {}; watermark {}", report.source,
                                report.slice ? ", slice " + *report.slice : "", name_of(report.state),
                                time_or(report.watermark, "none")));
    if (!report.replayed.empty()) {
      lines.push_back(fmt::format("replay of {}: {} records read, {} of this slice, {} rejected",
                                  report.replayed, report.records_read, report.records_used, report.rejects));
    }
    if (!report.first_reject.empty()) lines.push_back("  the first: " + report.first_reject);
    if (report.raises_watermark)
      lines.emplace_back("the replay reached a greater watermark than the live reading");
    for (const FeatureReport& feature : report.features) add_feature(lines, feature);
    if (report.revised_windows > 0)
      lines.push_back(fmt::format("published windows that change: {}", report.revised_windows));
    for (const std::string& partition : report.partitions)
      lines.push_back("partition that changes: " + partition);
    for (const std::string& check : report.failed_checks) lines.push_back("failed check: " + check);
    if ((report.writing_store && report.revised_windows == 0 && report.partitions.empty()) ||
        report.store_written + report.store_kept > 0) {
      lines.push_back(fmt::format("store: {} written, {} left because it holds something newer{}",
                                  report.store_written, report.store_kept,
                                  report.writing_store ? "; still writing" : ""));
    }
    lines.push_back(verdict(report));
  }
  for (std::string& line : lines) line = printable(line);
  return fmt::format("{}", fmt::join(lines, "\n"));
}

std::string differences_text(const RepairReport& report) {
  return report.keys.empty() ? "No key and no published window differs." : as_text(report);
}

}  // namespace tidegate
