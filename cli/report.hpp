#pragma once

#include <CLI/App.hpp>
#include <iostream>
#include <string_view>

#include "base/failure.hpp"

namespace tidegate::cli {

inline CLI::Option* add_json_flag(CLI::App& command, bool& json) {
  return command.add_flag("--json", json, "Report as one JSON object");
}

/// Writes a command's result, and a newline, to standard output.
inline void print_report(std::string_view report) {
  std::cout << report << '\n' << std::flush;
  if (!std::cout) throw Failure("cannot write the report to standard output");
}

}  // namespace tidegate::cli
