#include "plan/history_groups.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "plan/computed_fields.hpp"
#include "plan/doubt_column.hpp"

namespace tidegate {
namespace {

/// Neither the order of conditions nor that of their values means anything.
std::map<std::string, std::vector<std::string>> filter_of(const FeaturePlan& feature) {
  std::map<std::string, std::vector<std::string>> filter;
  for (const Condition& condition : feature.where)
    std::ranges::sort(filter[condition.field] = condition.any_of);
  return filter;
}

bool can_share_rows(const Topology& topology, std::size_t one, std::size_t other) {
  const FeaturePlan& left = topology.plan.features[one];
  const FeaturePlan& right = topology.plan.features[other];
  return topology.options.shares_rows && !left.aggregates.empty() && !right.aggregates.empty() &&
         !left.store && !right.store && left.source == right.source && left.key == right.key &&
         filter_of(left) == filter_of(right) &&
         topology.features[one].matches == topology.features[other].matches;
}

/// A saved row set may still bear the name of a feature that has since been rebuilt.
std::string free_name(const Topology& topology, std::string name) {
  const auto is_taken = [&] {
    return std::ranges::any_of(topology.options.saved_row_sets,
                               [&](const auto& saved) { return saved.second.name == name; }) ||
           std::ranges::find(topology.row_sets, name, &RowSet::name) != topology.row_sets.end();
  };
  while (is_taken()) name += '+';
  return name;
}

RowSet& find_row_set(Topology& topology, std::size_t feature) {
  const FeaturePlan& plan = topology.plan.features[feature];
  const SavedRowSets& saved = topology.options.saved_row_sets;
  const auto kept = saved.find(plan.name);
  const auto found = std::ranges::find_if(topology.row_sets, [&](const RowSet& rows) {
    if (kept != saved.end()) return rows.name == kept->second.name;
    return !saved.contains(topology.first_feature(rows).name) &&
           can_share_rows(topology, rows.features.front(), feature);
  });
  if (found != topology.row_sets.end()) return *found;
  RowSet added{.source = plan.source, .layout = topology.features[feature]};
  added.name = kept != saved.end() ? kept->second.name : free_name(topology, plan.name);
  if (kept != saved.end()) added.columns = kept->second.columns;
  return topology.row_sets.emplace_back(std::move(added));
}

void add_to_row_set(Topology& topology, std::size_t feature) {
  const FeaturePlan& plan = topology.plan.features[feature];
  RowSet& rows = find_row_set(topology, feature);
  FeatureLayout& layout = topology.features[feature];
  layout.row_set = static_cast<std::size_t>(&rows - topology.row_sets.data());
  layout.member = rows.features.size();
  rows.features.push_back(feature);
  const std::size_t columns = rows.columns.size();
  for (RowColumn& column : columns_of(topology.plan, plan)) {
    if (std::ranges::count(rows.columns, column) == 0) rows.columns.push_back(std::move(column));
  }
  const bool fits =
      rows.source == plan.source && rows.layout.shape == layout.shape &&
      (layout.member == 0 || (!plan.aggregates.empty() && !topology.first_feature(rows).aggregates.empty()));
  if (topology.options.saved_row_sets.contains(plan.name) && (!fits || rows.columns.size() != columns))
    throw Failure("the state is damaged: the rows of `" + plan.name + "` do not fit its definition");
  rows.layout.notifies |= layout.notifies;
  if (!layout.matches.empty()) rows.layout.matches = layout.matches;
}

void add_to_group(Topology& topology, std::size_t row_set) {
  RowSet& rows = topology.row_sets[row_set];
  const auto group = std::ranges::find_if(topology.groups, [&](const HistoryGroup& known) {
    const RowSet& other = topology.row_sets[known.row_sets.front()];
    return other.source == rows.source &&
           topology.first_feature(other).key == topology.first_feature(rows).key;
  });
  rows.group = static_cast<std::size_t>(group - topology.groups.begin());
  if (group == topology.groups.end()) topology.groups.emplace_back();
  topology.groups[rows.group].row_sets.push_back(row_set);
}

}  // namespace

std::vector<RowColumn> columns_of(const Plan& plan, const FeaturePlan& feature) {
  std::vector<RowColumn> columns;
  add_columns(columns, feature);
  if (!feature.aggregates.empty() && can_be_doubted(plan.sources[feature.source], feature))
    columns.push_back(doubt_column_of(feature));
  return columns;
}

void form_history_groups(Topology& topology) {
  for (std::size_t feature = 0; feature < topology.features.size(); ++feature)
    add_to_row_set(topology, feature);
  for (std::size_t row_set = 0; row_set < topology.row_sets.size(); ++row_set)
    add_to_group(topology, row_set);
}

std::vector<LookupPlan> form_lookups(Topology& topology, std::size_t trigger) {
  std::vector<LookupPlan> lookups;
  // An ask carries one `match`, so a need that has one asks alone.
  const auto asks_alone = [&](std::size_t need) {
    return !topology.needs[need].plan->match.trigger_fields.empty();
  };
  for (std::size_t number = topology.first_need[trigger]; number < topology.needs.size(); ++number) {
    Need& need = topology.needs[number];
    if (need.is_deferred) continue;
    LookupPlan own{.group = topology.row_set_of(need.plan->feature).group};
    if (!need.plan->slice.empty()) own.key.push_back(need.plan->slice);
    for (const std::string& field : need.plan->key) own.key.push_back(field);
    const auto shared = std::ranges::find_if(lookups, [&](const LookupPlan& known) {
      return known.group == own.group && known.key == own.key && !asks_alone(number) &&
             !asks_alone(known.needs.front());
    });
    need.lookup = static_cast<std::size_t>(shared - lookups.begin());
    if (shared == lookups.end()) lookups.push_back(std::move(own));
    lookups[need.lookup].needs.push_back(static_cast<std::uint32_t>(number));
  }
  return lookups;
}

}  // namespace tidegate
