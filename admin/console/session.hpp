#pragma once

#include <string_view>

#include "admin/console/commands.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate::console {

/// Runs the console's commands on standard output. While one exists, SIGINT ends a command and not the
/// process.
class Session {
 public:
  Session(Inspector& inspector, bool json);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Reports what goes wrong instead of throwing it. Returns false if no further line should be run.
  bool run(std::string_view line);
  /// Reads commands from the terminal until the user leaves. Throws a Failure if the node cannot be asked.
  void run_interactive();

  /// A script's worst so far: 1 if a command failed or was interrupted, 2 if one was wrong.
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
