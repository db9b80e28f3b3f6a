#pragma once

#include <optional>

#include "base/time.hpp"
#include "config/table_reader.hpp"

namespace tidegate {

/// Reads a time as a source with these rules writes it, or else as RFC 3339. Adds an error if it is neither.
std::optional<EventTime> read_time_setting(const TableReader& table, const Setting& setting,
                                           const TimeRules& rules);

}  // namespace tidegate
