#include "config/read_time.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "base/time_text.hpp"

namespace tidegate {

std::optional<EventTime> read_time_setting(const TableReader& table, const Setting& setting,
                                           const TimeRules& rules) {
  try {
    const TimeReader reader(rules);
    if (const auto time = reader.read(setting.text)) return time;
    if (const auto time = TimeReader({}).read(setting.text)) return time;
    table.errors().add(setting.location, fmt::format("`{}` is not a time", setting.name),
                       reader.explain(setting.text.empty() ? setting.json() : setting.text));
  } catch (const std::invalid_argument&) {
    // The rules themselves are wrong, which their source reports.
    return std::nullopt;
  }
  return std::nullopt;
}

bool check_time_rules(const TableReader& table, std::string_view name, const TimeRules& rules,
                      std::string_view hint) {
  try {
    const TimeReader reader(rules);
    return true;
  } catch (const std::invalid_argument& error) {
    table.add_error(name, fmt::format("`{}` cannot be used: {}", name, error.what()), hint);
    return false;
  }
}

}  // namespace tidegate
