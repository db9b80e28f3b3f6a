#include "storage/history/row_check.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/failure.hpp"
#include "base/keys.hpp"
#include "storage/aggregate/cells.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {

RowCheck::RowCheck(const SourcePlan& source, const FeaturePlan& feature)
    : feature_(feature),
      columns_(columns_of(feature).size()),
      is_window_(source.changelog == Changelog::append && !feature.aggregates.empty()),
      is_debezium_(source.format == Format::debezium) {}

void RowCheck::check_row(const RowView& row) {
  const Stamp& stamp = row.stamp;
  if (is_window_ && stamp.op == Op::folded) return;
  if (stamp.op > Op::truncate || (stamp.unfilled && !is_debezium_)) refuse("is of an unknown kind");
  check_values(stamp, row.payload, is_window_ || is_standing(stamp));
}

void RowCheck::check_tracked(const RowView& row) {
  if (row.stamp.op > Op::erase || row.stamp.unfilled) refuse("is of an unknown kind");
  const std::size_t owner_end = row.payload.find(match_separator);
  if (owner_end == std::string_view::npos) refuse("has no owner");
  check_values(row.stamp, row.payload.substr(owner_end + 1), is_debezium_ && is_standing(row.stamp));
}

void RowCheck::check_values(const Stamp& stamp, std::string_view values, bool are_read) {
  if (std::isnan(stamp.revision.nearest)) refuse("has a revision that is not a number");
  // Values that no answer shows may be absent. If they are there, they can still fill a placeholder.
  if (values.empty() && !are_read) return;
  if (!(feature_.aggregates.empty() ? is_json(values) : are_cells(values, columns_)))
    refuse("has values that cannot be read");
}

bool RowCheck::is_json(std::string_view values) {
  // What a notification carries for a store need not be an object.
  const bool is_object = values.starts_with('{');
  padded_.clear();
  if (!is_object) padded_.append(R"({"":)");
  padded_.append(values);
  if (!is_object) padded_.append('}');
  return reader_.read(padded_.view()) == nullptr;
}

void RowCheck::refuse(std::string_view fault) const {
  throw Failure(fmt::format("the state is damaged: a row of `{}` {}", feature_.name, fault));
}

}  // namespace tidegate
