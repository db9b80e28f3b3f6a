#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <memory>

#include "admin/console/session.hpp"
#include "admin/server/remote_inspector.hpp"
#include "cli/commands.hpp"
#include "cli/http_flags.hpp"
#include "runtime/monitor/state_inspector.hpp"

namespace tidegate::cli {
namespace {

struct ConsoleFlags {
  HttpFlags http;
  std::string state;
  std::vector<std::string> commands;
  bool json = false;
};

std::unique_ptr<Inspector> open_inspector(const ConsoleFlags& flags) {
  if (!flags.state.empty()) return inspect_state(flags.state);
  if (flags.http.address.empty())
    throw UsageError(
        "console: give --connect HOST:PORT for a running node, or --state DIR for a stopped one");
  http::NodeClient client = flags.http.client();
  client.should_abort = console::Session::is_interrupted;
  return std::make_unique<http::RemoteInspector>(std::move(client));
}

int run_console(const ConsoleFlags& flags) {
  const std::unique_ptr<Inspector> inspector = open_inspector(flags);
  console::Session session(*inspector, flags.json);
  if (!flags.commands.empty()) {
    for (const std::string& line : flags.commands) {
      if (!session.run(line)) break;
    }
  } else if (::isatty(STDIN_FILENO) != 0) {
    session.run_interactive();
  } else {
    for (std::string line; std::getline(std::cin, line) && session.run(line);) {
    }
  }
  return session.exit_status();
}

}  // namespace

void add_console(CLI::App& app) {
  const auto flags = std::make_shared<ConsoleFlags>();
  CLI::App* command =
      app.add_subcommand("console", "Ask a node what it holds, why, and how fresh its features are");
  CLI::Option* connect = flags->http.add_connect(*command);
  command->add_option("--state", flags->state, "Look at a stopped node's state instead")
      ->type_name("DIR")
      ->excludes(connect);
  command->add_option("-c,--command", flags->commands, "Run this and leave; may be given several times")
      ->type_name("COMMAND")
      ->allow_extra_args(false);
  command->add_flag("--json", flags->json, "Answer each command with one line of JSON");
  command->footer(
      "Example:\n"
      "  tidegate console --connect 127.0.0.1:9464 -c 'why p-17'\n\n"
      "Without -c, commands come from the terminal or a pipe. `help` lists them.");
  command->callback([flags] {
    // The session has printed each error already, so only the exit status is left.
    if (const int status = run_console(*flags); status != 0) std::exit(status);
  });
}

}  // namespace tidegate::cli
