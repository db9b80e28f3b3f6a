#include "base/log.hpp"

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <string>

#include "base/standard_error.hpp"

namespace tidegate {
namespace {

/// Indexed by LogLevel.
constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                            spdlog::level::err, spdlog::level::off};

/// tidegate's own logger. spdlog's default one belongs to the program that uses the library.
const std::shared_ptr<spdlog::logger>& logger() {
  // Never destroyed, since threads may log while the process exits.
  static const auto* const made = [] {
    auto* one = new std::shared_ptr(std::make_shared<spdlog::logger>(
        "tidegate", std::make_shared<spdlog::sinks::stderr_color_sink_mt>()));
    (*one)->set_pattern("%^%l%$: %v");
    return one;
  }();
  return *made;
}

}  // namespace

void write_log(LogLevel level, std::string_view text) {
  static std::atomic<std::size_t> dropped = 0;
  if (level < log_level()) return;
  if (!standard_error_has_room()) {
    ++dropped;
    return;
  }
  if (const std::size_t count = dropped.exchange(0); count > 0)
    logger()->warn("the log lacks lines that standard error did not take: " + std::to_string(count));
  logger()->log(levels[static_cast<std::size_t>(level)], spdlog::string_view_t(text));
}

LogLevel log_level() {
  return static_cast<LogLevel>(std::ranges::lower_bound(levels, logger()->level()) - levels.begin());
}

void set_log_level(LogLevel least) {
  logger()->set_level(levels[static_cast<std::size_t>(least)]);
}

void start_log() {
  spdlog::register_logger(logger());
  spdlog::cfg::load_env_levels();
}

}  // namespace tidegate
