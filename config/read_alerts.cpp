
#include <fmt/core.h>

#include <algorithm>

#include "base/display_text.hpp"
#include "config/sections.hpp"
#include "config/table_reader.hpp"
#include "plan/alerts_plan.hpp"

namespace tidegate {
namespace {

/// `max_silence` defaults to the most specific `max_lag`, unless it is set here or, as `silence_is_set` says,
/// for the whole alert.
Freshness read_freshness(const TableReader& table, Freshness limits, bool silence_is_set) {
  const auto read = [&](std::string_view name) {
    const auto span = table.duration(name, DurationRange::from_zero_or_never);
    if (span == Duration{0})
      table.add_error(name, "nothing is ever this fresh", "write a duration such as \"5m\"");
    return span;
  };
  limits.max_lag = read("max_lag").value_or(limits.max_lag);
  limits.max_silence = read("max_silence").value_or(silence_is_set ? limits.max_silence : limits.max_lag);
  return limits;
}

/// Leaves `source` unresolved if a name is wrong.
void read_subject(const TableReader& table, const Plan& plan, AlertRule& rule) {
  const auto find = [&](std::string_view setting, const std::vector<std::string_view>& names) {
    if (table.has("feature") || table.has("source")) return table.one_of(setting, names);
    const auto found = std::ranges::find(names, rule.name);
    return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
  };
  rule.feature = find("feature", names_of(plan.features));
  rule.source = rule.feature ? plan.features[*rule.feature].source
                             : find("source", names_of(plan.sources)).value_or(unresolved);
  if (table.has("feature") && table.has("source")) {
    table.add_error("source", "an alert watches a feature or a source, not both", "remove one");
  } else if (!rule.feature && rule.source == unresolved && !table.has("feature") && !table.has("source")) {
    table.add_error("feature", fmt::format("no feature or source is called `{}`", rule.name),
                    "name the alert after one, or set `feature` or `source`");
  }
}

void read_slices(const TableReader& table, AlertRule& rule) {
  if (table.find("slices")->kind != Setting::Kind::table) {
    for (const Setting* name : table.find("slices")->one_or_many()) {
      const bool is_integer = name->kind == Setting::Kind::integer;
      rule.slices[key_text_of(is_integer ? name->text : table.text_of(*name))] = rule.defaults;
    }
    return;
  }
  for (const Setting& slice : table.find("slices")->items) {
    if (slice.kind != Setting::Kind::table) {
      table.errors().add(slice.location, fmt::format("the slice `{}` takes a table", slice.name),
                         R"(write { max_lag = "5m" }, or {} for the alert's own limits)");
      continue;
    }
    const TableReader own(&slice, fmt::format("slice `{}` of {}", slice.name, table.title()),
                          {"max_lag", "max_silence"}, table.errors());
    rule.slices[key_text_of(slice.name)] = read_freshness(own, rule.defaults, table.has("max_silence"));
  }
}

void read_contacts(const TableReader& table, auto& rule) {
  const Setting* page = table.find("page");
  if (page == nullptr || page->kind != Setting::Kind::table) return rule.contacts.fill(table.text("page"));
  const TableReader owners(page, fmt::format("`page` of {}", table.title()),
                           {owner_names.begin(), owner_names.end()}, table.errors());
  for (std::size_t owner = 0; owner < owner_names.size(); ++owner)
    rule.contacts[owner] = owners.text(owner_names[owner]);
}

AlertRule read_rule(const Setting& setting, const Plan& plan, FileErrors& errors) {
  const TableReader table(
      &setting, fmt::format("alert `{}`", setting.name),
      {"feature", "source", "max_lag", "max_silence", "slices", "upstream", "page", "finalize"}, errors);
  AlertRule rule{setting.name};
  read_subject(table, plan, rule);
  rule.defaults = read_freshness(table, {}, false);
  rule.upstream = table.one_of("upstream", names_of(plan.sources));
  read_contacts(table, rule);
  if (table.has("slices")) read_slices(table, rule);
  const bool slices_have_limits = std::ranges::any_of(rule.slices, [](const auto& slice) {
    return std::min(slice.second.max_lag, slice.second.max_silence) != forever;
  });
  if (!table.has("max_silence") && !slices_have_limits)
    table.require("max_lag", "say how far behind the clock it may be, as max_lag = \"5m\"");
  if (rule.source == unresolved) return rule;
  const SourcePlan& source = plan.sources[rule.source];
  if (table.has("slices") && source.slice.empty())
    table.add_error("slices", fmt::format("the source `{}` has no slices", source.name),
                    "give it a `slice` field");
  if (rule.upstream == rule.source)
    table.add_error("upstream", "this is the source that the alert watches",
                    "name the one that its publisher reads");
  return rule;
}

FinalizeAlertRule read_table_rule(const Setting& setting, const std::vector<Setting>& finalized,
                                  FileErrors& errors) {
  const TableReader table(&setting, fmt::format("alert `{}`", setting.name), {"finalize", "max_lag", "page"},
                          errors);
  table.one_of("finalize", names_of(finalized));
  table.require("max_lag", R"(say how far behind the clock its watermark may be, as max_lag = "30m")");
  FinalizeAlertRule rule{setting.name, table.text("finalize"),
                         table.duration("max_lag", DurationRange::positive).value_or(forever)};
  read_contacts(table, rule);
  return rule;
}

}  // namespace

std::shared_ptr<const AlertsPlan> read_alerts(const std::vector<Setting>& tables,
                                              const std::vector<Setting>& finalized, const Plan& plan,
                                              FileErrors& errors) {
  AlertsPlan alerts;
  for (const Setting& table : tables) {
    if (table.find("finalize") != nullptr) {
      alerts.tables.push_back(read_table_rule(table, finalized, errors));
    } else if (table.kind == Setting::Kind::table) {
      alerts.rules.push_back(read_rule(table, plan, errors));
    }
  }
  return alerts.rules.empty() && alerts.tables.empty()
             ? nullptr
             : std::make_shared<const AlertsPlan>(std::move(alerts));
}

}  // namespace tidegate
