#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "config/read_expression.hpp"
#include "config/sections.hpp"
#include "plan/computed_fields.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {
namespace {

constexpr std::string_view rules_example =
    R"(write rules = [{ name = "large", when = "amount > 500", then = "review" }])";

void read_derive(const TableReader& table, TriggerPlan& trigger) {
  for (const Setting& entry : table.entries("derive", R"(derive.NAME = "amount * $fx.rate")")) {
    if (entry.name.empty() || entry.name == "time" || entry.name == "degraded") {
      table.errors().add(entry.name_location, fmt::format("a derived value cannot be named `{}`", entry.name),
                         "choose another name");
    }
    check_expression(table, entry, Expression::Use::value);
    trigger.derive.push_back({entry.name, entry.text});
  }
}

Rule read_rule(const TableReader& owner, const Setting& setting, const TriggerPlan& trigger) {
  const TableReader table(&setting, fmt::format("rule {} of {}", trigger.rules.size() + 1, owner.title()),
                          {"name", "when", "then", "shadow"}, owner.errors());
  Rule rule{
      .name = table.text("name"), .then = table.text("then"), .shadow = table.flag("shadow").value_or(false)};
  table.require("name", "decisions and counters name the rule by it");
  table.require("when", R"(give its condition, as in when = "amount > 500")");
  if (!rule.shadow)
    table.require("then", R"(give its verdict, as in then = "decline", or set shadow = true)");
  if (!rule.name.empty() && std::ranges::find(trigger.rules, rule.name, &Rule::name) != trigger.rules.end())
    table.add_error("name", fmt::format("two rules are named `{}`", rule.name), "rename one");
  if (const Setting* when = table.find("when")) {
    check_expression(table, *when, Expression::Use::condition);
    rule.when = when->text;
  }
  return rule;
}

FileLocation location_of(const ProgramError& error, const Setting& trigger) {
  if (error.setting == ProgramError::Setting::derive)
    return location_in(trigger.find("derive")->items[error.index], error.offset);
  if (error.setting == ProgramError::Setting::rule)
    return location_in(*trigger.find("rules")->items[error.index].find("when"), error.offset);
  const Setting& need = trigger.find("needs")->items[error.index];
  const Setting* key = need.find("key");
  return key != nullptr ? key->location : need.name_location;
}

/// Recovery reads these fields back from decisions, for the setting that it gives with each.
std::map<std::string, std::string_view> fields_read_back(const Plan& plan, const TriggerPlan& trigger) {
  const SourcePlan& source = plan.sources[trigger.source];
  std::map<std::string, std::string_view> all;
  for (const auto& table : plan.finalize) {
    if (!table->output || *table->output >= output::first_feature) continue;
    for (const std::string& field : own_fields_of(source, {source.slice})) all[field] = "[finalize]";
    constexpr std::string_view in_event = "event.";
    if (table->column.starts_with(in_event)) all[table->column.substr(in_event.size())] = "[finalize]";
  }
  if (plan.outputs.corrections.empty()) return all;
  for (const NeedPlan& need : trigger.needs) {
    std::vector<std::string> key = need.key;
    key.push_back(need.slice);
    // The answer to a list is never corrected.
    if (std::ranges::any_of(key, names_list)) continue;
    std::erase_if(key, names_answer);
    for (const std::string& field : own_fields_of(source, key)) all[field] = "`corrections`";
  }
  return all;
}

void check_event(const Setting& setting, const Plan& plan, const TriggerPlan& trigger, FileErrors& errors) {
  if (!trigger.event || !trigger.has_output) return;
  std::vector<std::string> lacking;
  std::string_view user;
  for (const auto& [field, wanted_by] : fields_read_back(plan, trigger)) {
    const auto covers = [&name = field](const std::string& shown) {
      return name == shown || name.starts_with(shown + '.');
    };
    if (std::ranges::any_of(*trigger.event, covers)) continue;
    lacking.push_back(field);
    user = wanted_by;
  }
  if (lacking.empty()) return;
  errors.add(setting.find("event")->location,
             fmt::format("after a crash, {} reads `{}` from the decisions, but `event` leaves that out", user,
                         fmt::join(lacking, "`, `")),
             "add it to `event`");
}

}  // namespace

void read_rules(const TableReader& table, TriggerPlan& trigger) {
  read_derive(table, trigger);
  if (table.has("event")) trigger.event = table.texts("event", /*may_be_empty=*/true);
  trigger.has_output = table.flag("output").value_or(true);
  trigger.otherwise = table.text("otherwise");
  const Setting* rules = table.find("rules");
  if (rules == nullptr) return;
  if (rules->kind != Setting::Kind::list)
    return table.add_error("rules", "`rules` is not a list", rules_example);
  for (const Setting& rule : rules->items) {
    if (rule.kind == Setting::Kind::table) {
      trigger.rules.push_back(read_rule(table, rule, trigger));
    } else {
      table.errors().add(rule.location, "a rule is a table", rules_example);
    }
  }
}

void check_programs(const Setting& root, const Plan& plan, FileErrors& errors) {
  for (const TriggerPlan& trigger : plan.triggers) {
    const Setting& setting = *root.find("triggers")->find(trigger.name);
    check_event(setting, plan, trigger, errors);
    try {
      const TriggerProgram program(plan, trigger);
    } catch (const ProgramError& error) {
      errors.add(location_of(error, setting), error.what(), error.hint);
    }
  }
}

}  // namespace tidegate
