#pragma once

#include <string_view>

#include "admin/console/commands.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate::console {

/// Runs console commands against an inspector, and prints the results on standard output. While a session
/// exists, SIGINT ends the running command and not the process.
class Session {
 public:
  Session(Inspector& inspector, bool json);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Runs one line, and prints an error instead of throwing it. Returns false if no further line should be
  /// run.
  bool run(std::string_view line);
  /// Reads commands from the terminal until the user leaves. Throws a Failure if the node cannot be asked.
  void run_interactive();

  /// The worst outcome of a script so far: 1 if a command failed or was interrupted, 2 if one was malformed.
  /// It is always 0 for an interactive session.
  int exit_status() const;
  static bool is_interrupted();

 private:
  void dispatch(const std::vector<Word>& words);
  AdminResponse ask(const AdminRequest& request);
  void show(const Command& command, const AdminResponse& response) const;
  void watch(Command command);
  void report_error(std::string_view message, int status);

  Inspector& inspector_;
  bool json_;
  bool interactive_ = false;
  int exit_status_ = 0;
};

}  // namespace tidegate::console
