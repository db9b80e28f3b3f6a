#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// The log, which goes to standard error. Any thread may write to it. spdlog stays behind this header, since
// each unit that calls it directly takes seconds longer to compile.
namespace tidegate {

enum class LogLevel : std::uint8_t { debug, info, warning, error, off };

void write_log(LogLevel level, std::string_view text);
LogLevel log_level();
void set_log_level(LogLevel least);
/// Call once, before anything is logged. The environment variable `SPDLOG_LEVEL` sets the level.
void start_log();

template <class... Parts>
void log_debug(fmt::format_string<const Parts&...> format, const Parts&... parts) {
  if (log_level() == LogLevel::debug) write_log(LogLevel::debug, fmt::format(format, parts...));
}
template <class... Parts>
void log_info(fmt::format_string<const Parts&...> format, const Parts&... parts) {
  write_log(LogLevel::info, fmt::format(format, parts...));
}
template <class... Parts>
void log_warning(fmt::format_string<const Parts&...> format, const Parts&... parts) {
  write_log(LogLevel::warning, fmt::format(format, parts...));
}
inline void log_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) write_log(LogLevel::warning, warning);
}

}  // namespace tidegate
