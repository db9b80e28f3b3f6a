#include "messages/log.hpp"

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

namespace tidegate {
namespace {

/// By LogLevel.
constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                            spdlog::level::err, spdlog::level::off};

}  // namespace

void write_log(LogLevel level, std::string_view text) {
  spdlog::default_logger_raw()->log(levels[static_cast<std::size_t>(level)], spdlog::string_view_t(text));
}

LogLevel log_level() {
  return static_cast<LogLevel>(std::ranges::lower_bound(levels, spdlog::get_level()) - levels.begin());
}

void set_log_level(LogLevel least) {
  spdlog::set_level(levels[static_cast<std::size_t>(least)]);
}

void start_log() {
  spdlog::set_default_logger(spdlog::stderr_color_mt("tidegate"));
  spdlog::set_pattern("%^%l%$: %v");
  spdlog::cfg::load_env_levels();
}

}  // namespace tidegate
