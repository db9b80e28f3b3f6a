#pragma once

#include <optional>

#include "base/time.hpp"
#include "config/table_reader.hpp"

namespace tidegate {

/// Reads a time as a source with these rules writes it, or else as RFC 3339. Adds an error if it is neither.
std::optional<EventTime> read_time_setting(const TableReader& table, const Setting& setting,
                                           const TimeRules& rules);

/// Adds an error at the setting `name` if times cannot be read by these rules, and returns whether they can.
bool check_time_rules(const TableReader& table, std::string_view name, const TimeRules& rules,
                      std::string_view hint);

}  // namespace tidegate
