#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tidegate::cluster {

/// Starts this program with `arguments` in a new session, and appends its output to `log`. Throws a Failure
/// if it cannot.
pid_t start_detached(std::vector<std::string> arguments, const std::filesystem::path& log);
/// Returns nothing while the child runs. If a signal ended it, the status is 128 plus the signal's number.
std::optional<int> exit_status(pid_t child);
/// Sends SIGTERM to the processes, kills those that still run after 30 seconds, and returns when all have
/// ended.
void stop_processes(std::vector<pid_t> processes);

}  // namespace tidegate::cluster
