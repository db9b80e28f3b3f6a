#include "formats/flat/line_rows.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "plan/destinations.hpp"

namespace tidegate {
namespace {

/// Where a line has the column's value. `trigger` is null for a published change.
std::string path_in_line(const TriggerPlan* trigger, const FlatOrigin& origin, const std::string& column) {
  using Kind = FlatOrigin::Kind;
  const std::string member = origin.name.empty() ? "" : '.' + origin.name;
  if (origin.kind == Kind::partial) return "values.$partial";
  if (origin.kind == Kind::event) return "event" + member;
  if (origin.kind == Kind::derived) return "derived." + trigger->derive[origin.index].name;
  if (origin.kind != Kind::value && origin.kind != Kind::status) return column;
  if (trigger == nullptr) return "values" + member;
  return fmt::format("features.{}.{}", trigger->needs[origin.index].name,
                     origin.kind == Kind::status ? "status" : "values" + member);
}

}  // namespace

LineRows::LineRows(const Plan& plan, std::size_t output) {
  const FlatTable& table = *flat_table_of(plan, output);
  for (const SourcePlan& source : plan.sources) writers_.emplace_back(source.time_rules);
  for (const ColumnType& type : table.row.children) {
    const std::size_t number = columns_.size();
    const auto writer = std::ranges::find_if(
        table.origins, [&](const auto& origins) { return origins[number].kind != FlatOrigin::Kind::none; });
    const FlatOrigin& origin = (*writer)[number];
    const TriggerPlan* trigger =
        output < output::first_feature
            ? &plan.triggers[static_cast<std::size_t>(writer - table.origins.begin())]
            : nullptr;
    const std::size_t source = trigger == nullptr ? plan.features[output - output::first_feature].source
                               : origin.kind == FlatOrigin::Kind::value
                                   ? plan.features[trigger->needs[origin.index].feature].source
                                   : trigger->source;
    const std::string path = path_in_line(trigger, origin, type.name);
    columns_.push_back({type, origin.kind, fields_.want(path), source, path, json_string(type.name) + ':'});
  }
}

std::string_view LineRows::row_of(std::string_view line) {
  if (fields_.read(line) != nullptr) return {};
  row_.clear();
  std::string misfit;
  std::size_t doubt_at = 0;
  for (const Column& column : columns_) {
    if (column.kind == FlatOrigin::Kind::degraded || column.kind == FlatOrigin::Kind::partial) {
      RowWriter::write_boolean(fields_[column.field] == "true", row_);
      doubt_at = row_.size() - 1;
    } else {
      writers_[column.source].write(column.type, Value::of_json(fields_[column.field]), row_, misfit);
    }
  }
  if (!misfit.empty()) row_.data()[doubt_at] = 1;
  if (first_misfit_.empty()) first_misfit_ = misfit;
  return row_.view();
}

std::string_view LineRows::object_of(std::string_view line) {
  if (fields_.read(line) != nullptr) return {};
  row_.clear();
  for (const Column& column : columns_) {
    row_.append(row_.empty() ? '{' : ',');
    row_.append(column.label);
    const bool is_flag =
        column.kind == FlatOrigin::Kind::degraded || column.kind == FlatOrigin::Kind::partial;
    row_.append(!fields_[column.field].empty() ? fields_[column.field] : is_flag ? "false" : "null");
  }
  row_.append('}');
  return row_.view();
}

std::string LineRows::column_at(std::string_view path) const {
  for (const Column& column : columns_) {
    if (path == column.path || path.starts_with(column.path + '.'))
      return column.type.name + std::string(path.substr(column.path.size()));
  }
  return {};
}

}  // namespace tidegate
