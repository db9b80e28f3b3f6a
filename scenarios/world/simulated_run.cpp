#include "scenarios/world/simulated_run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/time_text.hpp"
#include "runtime/repair/report.hpp"
#include "scenarios/world/memory_source.hpp"

namespace tidegate {

SimulatedRun::SimulatedRun(const Scenario& scenario, const Schedule& schedule)
    : arrivals_(arrivals_of(schedule.logs)), began_(scenario.start) {
  std::ranges::stable_sort(arrivals_);
  arrivals_.push_back(ArrivalTime::max());
  for (const InputFault& input_fault : schedule.input_faults)
    marks_.push_back({input_fault.label, input_fault.from, input_fault.to, true});
}

Trace::Mark& SimulatedRun::add_mark(Trace::Mark mark) {
  log_info("at {}: {}", format_duration(now() - began_), mark.label);
  return marks_.emplace_back(std::move(mark));
}

void SimulatedRun::mark_repair(const ScriptedRepair& asked, const RepairReport& report) {
  if (report.is_usage_error) throw Failure(fmt::format("{}: {}", asked.label, report.refusal));
  add_mark({asked.label + (report.refusal.empty() ? "" : ": " + report.refusal), now()});
}

}  // namespace tidegate
