#pragma once

#include <string>
#include <vector>

#include "base/cells.hpp"
#include "plan/topology.hpp"
#include "storage/aggregate/cell_rules.hpp"

namespace tidegate::testing {

/// A plan of these features on one source, which has the given settings.
inline Plan plan_with(std::vector<FeaturePlan> features, SourcePlan source = {}) {
  source.name = "s";
  for (std::size_t number = 0; number < features.size(); ++number)
    features[number].name = "f" + std::to_string(number);
  return {.sources = {std::move(source)}, .features = std::move(features)};
}

/// The payload of a row of the first row set whose columns have these JSON values.
inline std::string cells_of(const Topology& topology, const std::vector<std::string>& values) {
  Bytes cells, spare;
  const std::vector<RowColumn>& columns = topology.row_sets.front().columns;
  for (std::size_t column = 0; column < values.size(); ++column) {
    const Value value = Value::of_json(values[column]);
    append_cell(cells, columns.empty()
                           ? value
                           : CellRules(columns[column], topology.plan.sources.front()).cell_of(value, spare));
  }
  return std::string(cells.view());
}

}  // namespace tidegate::testing
