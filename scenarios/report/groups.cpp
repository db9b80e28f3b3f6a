#include "scenarios/report/groups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/count_text.hpp"
#include "scenarios/report/markup.hpp"

namespace tidegate::report {
namespace {

Outcome outcome_of(const Trace::Trigger& trigger) {
  const auto some = [&](Wait wait) {
    return std::ranges::count(trigger.needs, wait, &Trace::Need::wait) > 0;
  };
  if (some(Wait::timeout)) return Outcome::timed_out;
  if (trigger.degraded) return some(Wait::lagging) ? Outcome::lagging : Outcome::degraded;
  if (some(Wait::idle)) return Outcome::idle;
  return some(Wait::ingested) || some(Wait::caught_up) || some(Wait::none) ? Outcome::early
                                                                           : Outcome::complete;
}

}  // namespace

Duration wait_of(const Trace::Trigger& trigger) {
  return std::max(trigger.release - trigger.arrival, Duration::zero());
}

std::string describe_answers(const Trace::Trigger& trigger) {
  std::string out;
  for (const Trace::Need& need : trigger.needs) {
    if (need.status == Status::unmet) continue;
    out += fmt::format("{}{}: {}, {}", out.empty() ? "" : "; ", clipped(need.name, 40),
                       status_names[static_cast<std::size_t>(need.status)],
                       wait_names[static_cast<std::size_t>(need.wait)]);
  }
  return out;
}

std::vector<Group> group_triggers(const Trace& trace) {
  std::map<std::pair<std::string_view, std::string_view>, Group> by_name;
  for (const Trace::Trigger& trigger : trace.triggers) {
    Group& group = by_name[{trigger.name, trigger.slice}];
    group.members.push_back({&trigger, wait_of(trigger), outcome_of(trigger)});
    group.degraded += trigger.degraded ? 1 : 0;
  }
  std::vector<Group> groups;
  for (auto& [names, group] : by_name) {
    group.name = names.first;
    group.slice = names.second;
    for (const Trace::Timeout& limit : trace.timeouts) {
      if (limit.trigger == group.name) group.timeout = limit.timeout;
    }
    groups.push_back(std::move(group));
  }

  constexpr std::size_t most = 9;
  if (groups.size() > most) {
    std::ranges::stable_sort(groups, std::greater(), &Group::degraded);
    Group rest{.name = fmt::format("{} others", with_commas(groups.size() - most + 1))};
    for (; groups.size() >= most; groups.pop_back()) {
      rest.members.insert(rest.members.end(), groups.back().members.begin(), groups.back().members.end());
      rest.degraded += groups.back().degraded;
    }
    groups.push_back(std::move(rest));
  }
  for (Group& group : groups) std::ranges::sort(group.members, {}, &Group::Member::wait);
  return groups;
}

}  // namespace tidegate::report
