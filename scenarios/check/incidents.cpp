#include "scenarios/check/incidents.hpp"

#include <algorithm>

#include "base/field_reader.hpp"
#include "base/json_text.hpp"

namespace tidegate {
namespace {

bool is_during(const InputFault& stall, ArrivalTime at) {
  return at >= stall.from && at < stall.to;
}

bool is_of_slice(const InputFault& stall, std::string_view json) {
  return !stall.target.slice || (!json.empty() && key_text(json) == *stall.target.slice);
}

void find_alert(const InputFault& stall, const std::string& source, const StoredFiles& files,
                Incident& incident) {
  FieldReader fields;
  const auto ids = fields.want_all({"state", "source", "slice", "owner"});
  for_each_line(files, "alerts", [&](std::string_view line, WriteOrigin origin) {
    if (incident.to_detect || !is_during(stall, origin.at) || fields.read(line) != nullptr) return;
    if (fields[ids[0]] != R"("open")" || unquote(fields[ids[1]]) != source ||
        !is_of_slice(stall, fields[ids[2]]))
      return;
    incident.to_detect = origin.at - stall.from;
    incident.owner = unquote(fields[ids[3]]);
  });
}

std::optional<Duration> time_to_safe_scoring(const Scenario& scenario, const InputFault& stall,
                                             const std::string& source, const StoredFiles& files) {
  FieldReader fields;
  std::vector<std::vector<FieldId>> needs;
  for (const Plan& plan : scenario.plans) {
    for (const TriggerPlan& trigger : plan.triggers) {
      for (const NeedPlan& need : trigger.needs) {
        if (plan.sources[plan.features[need.feature].source].name != source) continue;
        const std::string answer = "features." + need.name;
        needs.push_back(fields.want_all({answer + ".status", answer + ".wait", "event." + need.slice}));
      }
    }
  }
  std::optional<ArrivalTime> last_unsafe, last_fallback;
  // A diverted decision is not scored.
  for (const std::string_view output : {"decisions", "diverted"}) {
    for_each_line(files, output, [&](std::string_view line, WriteOrigin origin) {
      if (!is_during(stall, origin.at) || fields.read(line) != nullptr) return;
      for (const std::vector<FieldId>& need : needs) {
        if (!is_of_slice(stall, fields[need[2]])) continue;
        const std::string_view status = scalar_text(fields[need[0]]);
        const std::string_view wait = scalar_text(fields[need[1]]);
        if (status == "stale" || output == "diverted") {
          last_fallback = std::max(last_fallback, std::optional(origin.at));
        } else if (wait == "timeout" || (status == "found" && (wait == "none" || wait == "idle"))) {
          last_unsafe = origin.at;
        }
      }
    });
  }
  if (last_fallback < last_unsafe) return std::nullopt;
  return last_unsafe.value_or(stall.from) - stall.from;
}

}  // namespace

std::vector<Incident> find_incidents(const Scenario& scenario, const StoredFiles& files) {
  std::vector<Incident> incidents;
  if (std::ranges::none_of(scenario.plans, [](const Plan& plan) { return plan.alerts != nullptr; }))
    return incidents;
  for (const InputFault& stall : scenario.input_faults) {
    if (stall.kind != InputFault::Kind::stall) continue;
    const std::string& source = scenario.inputs[stall.target.input].source.name;
    Incident& incident = incidents.emplace_back(Incident{stall.label, stall.from});
    find_alert(stall, source, files, incident);
    incident.to_safe_scoring = time_to_safe_scoring(scenario, stall, source, files);
  }
  return incidents;
}

}  // namespace tidegate
