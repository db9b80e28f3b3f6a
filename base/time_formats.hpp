#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/calendar_text.hpp"

// The common ways to write a time that are not ISO 8601.
namespace tidegate {

/// Reads those that leave no doubt: the year comes first, or the month has a name.
std::optional<CivilTime> read_common_time_format(std::string_view text);

/// For a date whose day and month are both numbers before the year: each `time_format` that reads it.
std::vector<std::string> ambiguous_date_formats(std::string_view text);

}  // namespace tidegate
