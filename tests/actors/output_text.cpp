#include "tests/actors/output_text.hpp"

#include <fmt/core.h>

#include <set>
#include <tuple>

#include "base/json.hpp"
#include "base/time_text.hpp"

namespace tidegate::testing {
namespace {

std::string describe_time_field(const Json& time) {
  static const TimeReader reader({});
  return describe_time(time.is_null() ? EventTime::min() : reader.read(time.string()).value());
}

std::string describe_decision(const Json& decision, bool is_diverted) {
  std::string text = fmt::format("{} {}/{}", is_diverted ? "diverted" : "decided",
                                 decision["trigger"].string(), decision["id"].string());
  if (const std::int64_t waited = decision["waited_ms"].integer().value(); waited != 0)
    text += " after " + format_duration(std::chrono::milliseconds{waited});
  text += decision["degraded"].dump() == "true" ? ", degraded\n" : "\n";
  for (const auto& [need, answer] : decision["features"].members())
    text += fmt::format("  {}: {}\n", need, describe_answer(answer.dump()));
  return text;
}

}  // namespace

std::string describe_time(EventTime time) {
  if (time.finite()) return format_duration(Duration{time.nanos});
  return time == EventTime::min() ? "none" : "ended";
}

std::string describe_answer(std::string_view json) {
  const Json answer = Json::parse(json).value();
  std::string text = answer["status"].string();
  if (!answer["values"].is_null()) text += " " + answer["values"].dump();
  if (!answer["as_of"].is_null()) text += " as of " + describe_time_field(answer["as_of"]);
  text += " (" + answer["wait"].string();
  // A watermark that is present may be null.
  for (const auto& [name, value] : answer.members()) {
    if (name == "watermark") text += ", watermark " + describe_time_field(value);
  }
  return text + ")";
}

std::string describe_lines(const std::vector<OutputLine>& lines) {
  std::multiset<std::tuple<int, std::string, std::int64_t, std::int64_t, std::string>> sorted;
  for (const auto& [output, json] : lines) {
    const Json line = Json::parse(json).value();
    const std::string source = line["source"].string();
    const std::int64_t partition = line["partition"].integer().value();
    const std::int64_t position = line["position"].integer().value();
    const std::string record = fmt::format("{}[{}] #{}", source, partition, position);
    if (output == "late") {
      sorted.emplace(0, source, partition, position,
                     fmt::format("late {} at {}, visible from {}\n", record,
                                 describe_time_field(line["time"]), describe_time_field(line["watermark"])));
    } else if (output == "rejects") {
      sorted.emplace(1, source, partition, position,
                     fmt::format("rejected {}: {}\n", record, line["reason"].string()));
    } else {
      sorted.emplace(2, line["trigger"].string(), partition, position,
                     describe_decision(line, output == "diverted"));
    }
  }
  std::string text;
  for (const auto& entry : sorted) text += std::get<4>(entry);
  return text;
}

}  // namespace tidegate::testing
