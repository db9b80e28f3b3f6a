#include <fmt/core.h>

#include <algorithm>

#include "base/count_text.hpp"
#include "base/time_text.hpp"
#include "scenarios/report/charts.hpp"
#include "scenarios/report/markup.hpp"
#include "scenarios/report/trace.hpp"

namespace tidegate {
namespace report {
namespace {

// The outcomes' colours stay apart for the colour-blind.
constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body{font:14px/1.4 system-ui,sans-serif;color:#1c2530;background:#fff;max-width:1000px;margin:20px auto;padding:0 20px;overflow-wrap:anywhere}
section+section,nav+section{border-top:1px solid #ccd3da;margin-top:32px;padding-top:20px}
h2{font-size:21px;margin:0}h3{font-size:15px;margin:14px 0 4px}p{margin:4px 0}
small,figcaption,.facts{color:#566270;font-size:13px;font-weight:400}small{margin-left:6px}b{color:#1c2530}
.pass,.fail{font-size:12px;font-weight:600;border-radius:3px;padding:2px 7px;vertical-align:middle;white-space:nowrap}
.pass{background:#dcf2e8;color:#075c42}.fail{background:#b3261e;color:#fff}
table{border-collapse:collapse}td,th{text-align:left;padding:3px 18px 3px 0;vertical-align:top}
td:first-child{white-space:nowrap}summary{cursor:pointer;margin-top:12px;font-weight:600}
.legend span{display:inline-block;margin-right:18px;font-size:13px}
.legend i{display:inline-block;width:11px;height:11px;margin-right:5px;background:var(--c)}
.waits{display:grid;grid-template-columns:repeat(auto-fill,minmax(290px,1fr));gap:10px 24px}figure{margin:0}
svg{display:block;width:100%;overflow:visible}text{font-size:12px;fill:#1c2530}rect,.cells{fill:var(--c)}
.name{font-weight:600}.dim{fill:#566270}.inverse{fill:#fff}.small{font-size:11px}.mid{text-anchor:middle}.end{text-anchor:end}
.grid{stroke:#1c2530;stroke-opacity:.09}.axis{stroke:#8d98a4}.limit{stroke:#566270;stroke-dasharray:4 3}
.onset{stroke:#d9a400}.during{--c:#fff5d6}.fault{--c:#f5cf5b}.step{--c:#b9c3cd}.blank{--c:#1c253012}
.lag{fill:#44566c30;stroke:#44566c;stroke-linejoin:round}
.complete{--c:#0072b2}.early{--c:#009e73}.idle{--c:#56b4e9}.timeout{--c:#d55e00}
.lagging{--c:#b5509c}.degraded{--c:#5c1a1a}
.cells.timeout,.cells.lagging,.cells.degraded{stroke:var(--c);stroke-width:2}
</style>
)";

std::string verdict(const Trace& trace) {
  const auto failed = std::ranges::count(trace.expectations, false, &Trace::Expectation::passed);
  if (trace.expectations.empty()) return {};
  return failed == 0 ? R"( <span class="pass">passed</span>)"
                     : fmt::format(R"( <span class="fail">{} of {} failed</span>)", failed,
                                   trace.expectations.size());
}

std::string facts(const Trace& trace, const ClockAxis& clock) {
  std::string out = fmt::format("Seed {} · {}", trace.seed, brief(clock.length()));
  if (trace.start.finite()) out += " from " + format_time({trace.start.nanos});
  const auto degraded =
      static_cast<std::size_t>(std::ranges::count(trace.triggers, true, &Trace::Trigger::degraded));
  out += fmt::format(" · {} trigger{}, {} degraded ({})", with_commas(trace.triggers.size()),
                     trace.triggers.size() == 1 ? "" : "s", with_commas(degraded),
                     percent(degraded, trace.triggers.size()));
  for (const Trace::Timeout& limit : trace.timeouts)
    out += fmt::format(" · timeout of {}: {}", clipped(limit.trigger, 40), brief(limit.timeout));
  return fmt::format(R"(<p class="facts">{}</p>)", out);
}

std::string legend(const std::vector<Group>& groups) {
  std::array<std::size_t, outcome_looks.size()> counts{};
  for (const Group& group : groups) {
    for (const Group::Member& member : group.members) ++counts[static_cast<std::size_t>(member.outcome)];
  }
  std::string out;
  for (std::size_t outcome = 0; outcome < counts.size(); ++outcome) {
    if (counts[outcome] == 0) continue;
    out += fmt::format(R"(<span><i class="{}"></i><b>{}</b> {}</span>)", outcome_looks[outcome].style,
                       with_commas(counts[outcome]), outcome_looks[outcome].meaning);
  }
  return fmt::format(R"(<p class="legend">{}</p>)", out);
}

std::string expectations(const Trace& trace, bool passed) {
  std::vector<Trace::Expectation> all = trace.expectations;
  std::ranges::stable_sort(all, {}, &Trace::Expectation::line);
  std::string rows;
  for (const Trace::Expectation& one : all) {
    if (one.passed != passed) continue;
    rows += fmt::format("<tr><td>{}</td><td><code>{}</code>{}</td></tr>\n",
                        one.line > 0 ? fmt::format("line {}", one.line) : "", clipped(one.text, 1000),
                        passed || one.actual.empty() ? "" : "<br>found: " + clipped(one.actual, 1000));
  }
  if (rows.empty()) return {};
  return fmt::format("<h3>Expectations that {}</h3><table>{}</table>", passed ? "held" : "failed", rows);
}

std::string first_degraded(const Trace& trace, const ClockAxis& clock) {
  constexpr std::size_t most = 20;
  std::vector<const Trace::Trigger*> found;
  for (const Trace::Trigger& trigger : trace.triggers) {
    if (trigger.degraded) found.push_back(&trigger);
  }
  if (found.empty()) return {};
  std::ranges::stable_sort(found, {}, &Trace::Trigger::arrival);
  std::string rows;
  for (const Trace::Trigger* trigger : std::span(found).first(std::min(most, found.size()))) {
    rows += fmt::format("<tr><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n",
                        clock.label(trigger->arrival), clipped(trigger->name, 60), clipped(trigger->id, 100),
                        clipped(trigger->slice, 60), brief(wait_of(*trigger)), describe_answers(*trigger));
  }
  return fmt::format(
      "<details><summary>Degraded decisions{}</summary><table><tr><th>arrived</th><th>trigger</th><th>id</th>"
      "<th>slice</th><th>waited</th><th>answers</th></tr>{}</table></details>",
      found.size() > most ? fmt::format(": the first {} of {}", most, with_commas(found.size())) : "", rows);
}

std::string section(const Trace& trace, std::size_t number) {
  const ClockAxis clock(trace);
  const std::vector<Group> groups = group_triggers(trace);
  return fmt::format(R"(<section id="run-{}"><h2>{}{}</h2>)", number, escape(trace.title), verdict(trace)) +
         facts(trace, clock) + legend(groups) + expectations(trace, false) + draw_marks(trace, clock) +
         draw_watermarks(trace, clock) + draw_triggers(groups, clock) + draw_histograms(groups) +
         expectations(trace, true) + first_degraded(trace, clock) + "</section>\n";
}

std::string contents(std::span<const Trace> traces) {
  if (traces.size() == 1) return {};
  std::string out = fmt::format("<nav><h2>{} runs</h2><ol>", traces.size());
  for (std::size_t run = 0; run < traces.size(); ++run) {
    out += fmt::format(R"(<li><a href="#run-{}">{}</a>{}</li>)", run + 1, escape(traces[run].title),
                       verdict(traces[run]));
  }
  return out + "</ol></nav>\n";
}

}  // namespace
}  // namespace report

std::string render_report(std::span<const Trace> traces) {
  std::string page = fmt::format("{}<title>tidegate sim{}</title></head><body>\n{}", report::head,
                                 traces.size() == 1 ? ": " + report::escape(traces.front().title) : "",
                                 report::contents(traces));
  for (std::size_t run = 0; run < traces.size(); ++run) page += report::section(traces[run], run + 1);
  return page + "</body></html>\n";
}

}  // namespace tidegate
