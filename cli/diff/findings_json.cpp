#include <cstdint>
#include <string>

#include "base/display_text.hpp"
#include "base/json.hpp"
#include "base/terminal_text.hpp"
#include "cli/diff/findings.hpp"

namespace tidegate::diff {
namespace {

enum class Shown : std::uint8_t { ids, values };

Json cases_json(const Cases& cases, Shown shown, Json object = Json::object()) {
  const auto example_json = [&](const Example& example) {
    Json json = Json::object(
        {{"id", Json::raw('"' + example.id + '"')}, {"time", Json::raw(time_json(example.time))}});
    if (shown == Shown::values)
      json.add("old", Json::raw(example.values[old_side])).add("new", Json::raw(example.values[new_side]));
    return json;
  };
  object.add("count", cases.count).add("examples", Json::array(cases.examples, example_json));
  return object;
}

Json verdicts_json(const TriggerFindings& trigger) {
  if (!trigger.has_verdicts) return nullptr;
  const auto change_json = [](const auto& entry) {
    const auto& [values, cases] = entry;
    return cases_json(
        cases, Shown::ids,
        Json::object({{"old", Json::raw(values[old_side])}, {"new", Json::raw(values[new_side])}}));
  };
  return Json::object(
      {{"changed", trigger.changed_verdicts}, {"changes", Json::array(trigger.verdicts, change_json)}});
}

Json rule_json(const RuleFindings& rule) {
  return Json::object({{"added", rule.is_only_in[new_side]},
                       {"removed", rule.is_only_in[old_side]},
                       {"old", rule.fires[old_side]},
                       {"new", rule.fires[new_side]},
                       {"newly_fires", cases_json(rule.only[new_side], Shown::ids)},
                       {"stops_firing", cases_json(rule.only[old_side], Shown::ids)}});
}

Json trigger_json(const TriggerFindings& trigger) {
  Json rules = Json::object();
  for (const auto& [name, rule] : trigger.rules) rules.add(name, rule_json(rule));
  Json columns = Json::object();
  for (const ColumnFindings& column : trigger.columns)
    columns.add(column.name, cases_json(column.changes, Shown::values));
  return Json::object({{"old", trigger.rows[old_side]},
                       {"new", trigger.rows[new_side]},
                       {"in_both", trigger.pairs},
                       {"changed", trigger.changed},
                       {"only_in_old", cases_json(trigger.only[old_side], Shown::ids)},
                       {"only_in_new", cases_json(trigger.only[new_side], Shown::ids)},
                       {"repeated_ids", cases_json(trigger.repeated, Shown::values)},
                       {"verdicts", verdicts_json(trigger)},
                       {"rules", rules},
                       {"columns", columns},
                       {"added_columns", Json::array(trigger.columns_only_in[new_side])},
                       {"removed_columns", Json::array(trigger.columns_only_in[old_side])},
                       {"compared_with", Json::object_of(trigger.their_names)}});
}

Json side_json(const SideFindings& side) {
  return Json::object(
      {{"name", side.name},
       {"decisions", side.rows},
       {"unusable", Json::object({{"count", side.unusable}, {"examples", Json::array(side.faults)}})},
       {"not_compared", Json::array(side.unmatched_columns)}});
}

}  // namespace

std::string findings_json(const Findings& findings) {
  Json triggers = Json::object();
  for (const TriggerFindings& trigger : findings.triggers) triggers.add(trigger.name, trigger_json(trigger));
  return printable_json(Json::object({{"same", !findings.differs()},
                                      {"old", side_json(findings.sides[old_side])},
                                      {"new", side_json(findings.sides[new_side])},
                                      {"triggers", triggers}})
                            .dump());
}

}  // namespace tidegate::diff
