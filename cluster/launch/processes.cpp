#include "cluster/launch/processes.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/retry.hpp"
#include "cluster/small_files.hpp"
#include "storage/checkpoint/private_files.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;

/// A zombie counts as ended.
bool has_ended(pid_t process) {
  const std::string facts = read_file(fmt::format("/proc/{}/stat", process));
  return facts.empty() || facts.substr(facts.rfind(')')).starts_with(") Z");
}

}  // namespace

pid_t start_detached(std::vector<std::string> arguments, const std::filesystem::path& log) {
  const std::string program = std::filesystem::read_symlink("/proc/self/exe");
  arguments.insert(arguments.begin(), program);
  std::vector<char*> words(arguments.size() + 1);
  for (std::size_t index = 0; index < arguments.size(); ++index) words[index] = arguments[index].data();

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_APPEND,
                                     private_file_mode);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  // The node must inherit no pipe, or whoever reads this command's output to its end would wait for the node
  // too.
  ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t child = 0;
  const int fault = ::posix_spawn(&child, program.c_str(), &files, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (fault != 0)
    throw Failure(fmt::format("cannot start a node with the log {}: {}", log.string(), std::strerror(fault)));
  return child;
}

std::optional<int> exit_status(pid_t child) {
  constexpr int signalled = 128;
  // The child is not reaped, so that its id cannot be given to another process.
  siginfo_t end{};
  if (::waitid(P_PID, static_cast<id_t>(child), &end, WEXITED | WNOHANG | WNOWAIT) != 0 || end.si_pid == 0)
    return std::nullopt;
  return end.si_code == CLD_EXITED ? end.si_status : signalled + end.si_status;
}

void stop_processes(std::vector<pid_t> processes) {
  for (const pid_t process : processes) {
    if (::kill(process, SIGTERM) != 0 && errno != ESRCH)
      throw Failure(fmt::format("cannot stop the process {}: {}", process, std::strerror(errno)));
    ::kill(process, SIGCONT);
  }
  const auto have_all_ended = [&] {
    std::erase_if(processes, has_ended);
    return processes.empty();
  };
  while (!retry(Deadline(30s), Backoff(20ms, 20ms), have_all_ended)) {
    for (const pid_t process : processes) {
      log_warning("the process {} did not stop, so it is killed", process);
      ::kill(process, SIGKILL);
    }
  }
}

}  // namespace tidegate::cluster
