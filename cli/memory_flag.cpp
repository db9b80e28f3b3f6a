#include "cli/memory_flag.hpp"

#include <fmt/core.h>

#include "base/byte_size.hpp"
#include "base/failure.hpp"

namespace tidegate::cli {

void add_memory_flag(CLI::App& command, MemoryRequest& request) {
  const auto set_limit = [&request](const std::string& text) {
    request.limit = parse_byte_size(text);
    if (!request.limit)
      throw UsageError(fmt::format("--memory: `{}` is not a size, such as 512MB or 4GiB", text));
    on_memory_limit(*request.limit);
  };
  command
      .add_option_function<std::string>(
          "--memory", set_limit,
          "The most that it takes; the rest goes to disk (default: half of the machine's)")
      ->type_name("SIZE");
  // For tests, and so left out of the help.
  command.add_option("--history-bytes", request.history_bytes)->group("");
  command.add_option("--held-bytes", request.held_bytes)->group("");
}

}  // namespace tidegate::cli
