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

}  // namespace tidegate
