#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "plan/expression/expression.hpp"
#include "plan/plan.hpp"

// Three kinds of name are computed and not read: an entry of a source's `fields`, which reads the record's
// own fields; and `$(...)` and a path through a list, such as `items[].sku`, which read the entries too.
namespace tidegate {

/// Nothing for a field that is read from the record.
std::optional<Expression> expression_of(const SourcePlan& source, const std::string& name);

/// The record's own fields that these names rest on, each once. Empty names are left out.
std::vector<std::string> own_fields_of(const SourcePlan& source, const std::vector<std::string>& names);

/// The entries of the source's `fields` that these names are or read.
std::set<std::string> entries_read_by(const SourcePlan& source, const std::vector<std::string>& names);

/// The names that decide a feature's rows and what they hold, but for its source's time and arrival.
std::vector<std::string> fields_of_rows(const SourcePlan& source, const FeaturePlan& feature);

/// Whether there can be reason to doubt a row of the feature, beyond a cell that is no number.
bool can_be_doubted(const SourcePlan& source, const FeaturePlan& feature);

}  // namespace tidegate
