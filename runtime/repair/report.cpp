#include "runtime/repair/report.hpp"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <array>

#include "base/display_text.hpp"
#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/terminal_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

std::string time_or(EventTime time, std::string_view otherwise) {
  return time.finite() ? format_time(time) : std::string(otherwise);
}

std::string text_json(const std::string& text) {
  return text.empty() ? "null" : json_string(text);
}

template <class Item, class Write>
std::string joined(const std::vector<Item>& items, Write write) {
  return absl::StrJoin(items, ",", [&](std::string* out, const Item& item) { *out += write(item); });
}

/// What the view beside the live one is called.
std::string_view other_view(RepairState state) {
  return state == RepairState::swapped ? "old" : "staged";
}

std::string key_json(const KeyComparison& key, std::string_view other) {
  const auto side = [](const std::string& values, EventTime time) {
    return fmt::format(R"({{"as_of":{},"values":{}}})", time_json(time), values.empty() ? "null" : values);
  };
  return fmt::format(R"({{"feature":{},"key":[{}],"differs":{},"live":{},"{}":{}}})",
                     json_string(key.feature), joined(key.key, json_string), key.differs,
                     side(key.live, key.live_time), other, side(key.other, key.other_time));
}

std::string feature_json(const FeatureReport& feature) {
  return fmt::format(
      R"({}:{{"live_entities":{},"staged_entities":{},"missing":{},"kept_live":{},"duplicates":{},"older":{},)"
      R"("differing":{},"live_newest":{},"replayed_newest":{},"staged_newest":{},"store_differing":{},"examples":[{}]}})",
      json_string(feature.name), feature.live_entities, feature.staged_entities, feature.missing,
      feature.kept_live, feature.duplicates, feature.older, feature.differing, time_json(feature.live_newest),
      time_json(feature.replayed_newest), time_json(feature.staged_newest),
      feature.store_differing ? std::to_string(*feature.store_differing) : "null",
      joined(feature.examples, [](const KeyComparison& key) { return key_json(key, "staged"); }));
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
  const bool looks_same = key.live == key.other && key.live_time == key.other_time;
  return fmt::format("{}: live {}, {} {}{}", joined(key.key, json_string), side(key.live, key.live_time),
                     other, side(key.other, key.other_time),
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
  return fmt::format(
      R"({{"source":{},"slice":{},"state":"{}","message":{},"refusal":{},"replayed":{},"records_read":{},)"
      R"("records_used":{},"rejects":{},"first_reject":{},"watermark":{},"raises_watermark":{},"features":{{{}}},)"
      R"("failed_checks":[{}],"writing_store":{},"store_written":{},"store_kept":{},"keys":[{}]}})",
      json_string(report.source), report.slice ? json_string(*report.slice) : "null", name_of(report.state),
      json_string(verdict(report)), text_json(report.refusal), text_json(report.replayed),
      report.records_read, report.records_used, report.rejects, text_json(report.first_reject),
      time_json(report.watermark), report.raises_watermark, joined(report.features, feature_json),
      joined(report.failed_checks, json_string), report.writing_store, report.store_written,
      report.store_kept,
      joined(report.keys, [&](const KeyComparison& key) { return key_json(key, other_view(report.state)); }));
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
    for (const std::string& check : report.failed_checks) lines.push_back("failed check: " + check);
    if (report.writing_store || report.store_written + report.store_kept > 0) {
      lines.push_back(fmt::format("store: {} written, {} left because it holds something newer{}",
                                  report.store_written, report.store_kept,
                                  report.writing_store ? "; still writing" : ""));
    }
    lines.push_back(verdict(report));
  }
  for (std::string& line : lines) line = printable(line);
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace tidegate
