#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/calendar_text.hpp"

// Common time formats other than ISO 8601.
namespace tidegate {

/// Reads a time in one of the unambiguous formats, in which the year comes first or the month is a name.
std::optional<CivilTime> read_common_time_format(std::string_view text);

/// For a date that has day and month as numbers before the year, the values of `time_format` that can read
/// it: one for each order.
std::vector<std::string> ambiguous_date_formats(std::string_view text);

}  // namespace tidegate
