#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "plan/plan.hpp"

namespace tidegate {

/// Where the header starts in the top of a CSV file, which may have a title or notes above it. Nothing if
/// more has to be seen; with `last` there is no more. If no line names the source's fields, it is the first.
std::optional<std::size_t> find_csv_header(std::string_view text, const SourcePlan& source, bool last);

}  // namespace tidegate
