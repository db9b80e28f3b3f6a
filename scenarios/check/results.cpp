#include "scenarios/check/results.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/count_text.hpp"
#include "base/json.hpp"
#include "base/time_text.hpp"
#include "scenarios/report/markup.hpp"

namespace tidegate {
namespace {

std::string describe_miss(const Trace& trace, const Trace::Expectation& expectation) {
  return fmt::format("  {}{}\n    expected: {}\n    actual:   {}", trace.title,
                     expectation.line > 0 ? fmt::format(":{}", expectation.line) : "", expectation.text,
                     expectation.actual);
}

std::string describe_mark(const Trace& trace, const Trace::Mark& mark) {
  const std::string at = format_duration(mark.at - trace.start);
  if (!mark.end) return fmt::format("at {} {}", at, mark.label);
  return fmt::format("from {} to {} {}", at, format_duration(*mark.end - trace.start), mark.label);
}

std::string describe_incident(const Incident& incident) {
  const auto text = [](std::optional<Duration> span) { return span ? format_duration(*span) : "never"; };
  return fmt::format("{}: time to detect {}{}, time to safe scoring {}", incident.label,
                     text(incident.to_detect), incident.to_detect ? " (owner: " + incident.owner + ")" : "",
                     text(incident.to_safe_scoring));
}

Json json_incident(const Incident& incident) {
  const auto millis = [](std::optional<Duration> span) {
    return span ? Json(std::chrono::floor<std::chrono::milliseconds>(*span).count()) : Json();
  };
  return Json::object({{"stall", incident.label},
                       {"owner", incident.to_detect ? Json(incident.owner) : Json()},
                       {"time_to_detect_ms", millis(incident.to_detect)},
                       {"time_to_safe_scoring_ms", millis(incident.to_safe_scoring)}});
}

Json json_expectation(const Trace::Expectation& expectation) {
  return Json::object({{"line", expectation.line > 0 ? Json(expectation.line) : Json()},
                       {"expected", expectation.text},
                       {"passed", expectation.passed},
                       {"actual", expectation.passed ? Json() : Json(expectation.actual)}});
}

Json json_result(const ScenarioResult& result) {
  return Json::object({{"scenario", result.trace.title},
                       {"passed", result.passed()},
                       {"seed", result.trace.seed},
                       {"seeds", result.seeds},
                       {"decisions", result.decisions},
                       {"faults", result.faults},
                       {"command", result.command},
                       {"expectations", Json::array(result.trace.expectations, json_expectation)},
                       {"incidents", Json::array(result.incidents, json_incident)}});
}

}  // namespace

std::string text_result(const ScenarioResult& result) {
  const Trace& trace = result.trace;
  std::string text = fmt::format("{} {}: ", result.passed() ? "ok    " : "FAILED", trace.title);
  if (result.seeds > 0) {
    text += fmt::format("{}, {}, {}", counted(result.seeds, "seed"), counted(result.faults, "fault"),
                        counted(result.decisions, "decision"));
  } else {
    text += fmt::format("{}, {} in {}", counted(trace.expectations.size(), "expectation"),
                        counted(result.decisions, "decision"), format_duration(trace.end - trace.start));
  }
  for (const Incident& incident : result.incidents) text += "\n  " + describe_incident(incident);
  if (result.passed()) return text;
  for (const Trace::Expectation& expectation : trace.expectations) {
    if (!expectation.passed) text += '\n' + describe_miss(trace, expectation);
  }
  if (result.seeds > 0) {
    text += fmt::format("\n  with seed {}:", trace.seed);
    for (const Trace::Mark& mark : trace.marks) text += "\n    " + describe_mark(trace, mark);
  }
  return text + "\n  to run it again: " + result.command;
}

std::string json_results(std::span<const ScenarioResult> results) {
  return Json::object({{"passed", std::ranges::all_of(results, &ScenarioResult::passed)},
                       {"scenarios", Json::array(results, json_result)}})
      .dump();
}

std::string junit_results(std::span<const ScenarioResult> results) {
  std::string xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n";
  for (const ScenarioResult& result : results) {
    const Trace& trace = result.trace;
    const std::string title = report::escape(trace.title);
    xml += fmt::format("  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\">\n", title,
                       trace.expectations.size(),
                       std::ranges::count(trace.expectations, false, &Trace::Expectation::passed));
    for (const Trace::Expectation& one : trace.expectations) {
      const std::string name = one.line > 0 ? fmt::format("line {}: {}", one.line, one.text) : one.text;
      xml += fmt::format(R"(    <testcase classname="{}" name="{}")", title, report::escape(name));
      xml += one.passed
                 ? "/>\n"
                 : fmt::format(
                       ">\n      <failure message=\"{}\">{}</failure>\n    </testcase>\n",
                       report::escape(one.actual),
                       report::escape(describe_miss(trace, one) + "\n  to run it again: " + result.command));
    }
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

}  // namespace tidegate
