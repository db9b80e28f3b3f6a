#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tidegate::cluster {

/// Runs this program again in a session of its own, with what it prints appended to `log`. Throws a Failure.
pid_t start_detached(std::vector<std::string> arguments, const std::filesystem::path& log);
/// Of a child that has ended; 128 and its number for a signal.
std::optional<int> exit_status(pid_t child);
/// Asks them all to stop, kills those that have not after half a minute, and returns when all have ended.
void stop_processes(std::vector<pid_t> processes);

}  // namespace tidegate::cluster
