#include "admin/console/session.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <iostream>

#include "admin/console/completion.hpp"
#include "admin/console/line_editor.hpp"
#include "admin/console/response_json.hpp"
#include "admin/console/views.hpp"
#include "base/clock.hpp"
#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/terminal_text.hpp"

namespace tidegate::console {
namespace {

using namespace std::chrono_literals;

constexpr Duration response_timeout = 10s;

std::atomic<bool> interrupted = false;

/// Sets the SIGINT handler without SA_RESTART, so that the signal also ends a wait for input.
void on_interrupt(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  ::sigaction(SIGINT, &action, nullptr);
}

void print(std::string_view text) {
  if (!(std::cout << text << std::flush)) throw Failure("cannot write to standard output");
}

std::string help_text(const std::vector<Word>& words, bool json) {
  const bool about_one = words.size() > 1 && words[1].text != "help" && words[1].text != "quit";
  const auto specs = about_one ? std::span(&spec_named(words[1].text), 1) : command_specs();
  if (json) {
    const auto describe = [](const CommandSpec& spec) {
      return Json::object({{"name", spec.name}, {"usage", spec.usage}, {"purpose", spec.purpose}});
    };
    return Json::object({{"commands", Json::array(specs, describe)}}).dump() + '\n';
  }
  if (about_one)
    return fmt::format("{}\n    {}.\n    Example: {}\n", specs[0].usage, specs[0].purpose, specs[0].example);
  TextTable table({"COMMAND", "WHAT IT SHOWS OR DOES"});
  for (const CommandSpec& spec : specs) table.add({std::string(spec.usage), std::string(spec.purpose)});
  table.add({"help [COMMAND]", "This list, or an example"});
  table.add({"quit", "Leave; so does Ctrl-D"});
  return table.text() + "Tab completes commands and names. Put quotes round a name that has spaces.\n";
}

/// Returns false if Ctrl-C, or Enter with `ends_at_enter`, cut the sleep short. What was typed is left for
/// the prompt to read.
bool sleep_unless_stopped(Duration span, bool ends_at_enter) {
  pollfd keyboard{ends_at_enter ? STDIN_FILENO : -1, POLLIN, 0};
  const auto milliseconds = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(span).count());
  return !interrupted && ::poll(&keyboard, 1, milliseconds) <= 0 && !interrupted;
}

}  // namespace

Session::Session(Inspector& inspector, bool json) : inspector_(inspector), json_(json) {
  on_interrupt([](int /*signal*/) { interrupted = true; });
}

Session::~Session() {
  on_interrupt(SIG_DFL);
}

int Session::exit_status() const {
  return interactive_ ? 0 : std::max(exit_status_, interrupted ? 1 : 0);
}

bool Session::is_interrupted() {
  return interrupted;
}

bool Session::run(std::string_view line) {
  try {
    if (line.starts_with('#')) return true;
    const std::vector<Word> words = split_words(line);
    if (words.empty()) return true;
    if (words.front().text == "quit" || words.front().text == "exit") return false;
    dispatch(words);
  } catch (const UsageError& error) {
    report_error(error.what(), 2);
  } catch (const Failure& error) {
    report_error(error.what(), 1);
  }
  return std::cout && (interactive_ || !interrupted);
}

void Session::run_interactive() {
  interactive_ = true;
  const AdminResponse response = inspector_.ask({.kind = AdminRequest::Kind::status}, response_timeout);
  // A node that is still recovering fails the request too, but the session should go on. Its response has a
  // time, whereas one made up for a node that did not respond has none.
  if (response.fault != AdminResponse::Fault::none && !response.now.finite())
    throw Failure(printable(response.error));
  if (!json_) {
    print(response.error.empty() ? status_text(response) : printable(response.error) + '\n');
    print("\nType `help` for the commands.\n");
  }
  LineEditor editor([this](std::string_view line) {
    interrupted = false;
    return completions(inspector_, line);
  });
  while (const auto line = editor.read()) {
    interrupted = false;
    if (!run(*line)) break;
  }
}

void Session::dispatch(const std::vector<Word>& words) {
  if (words.front().text == "help" || words.front().text == "?") return print(help_text(words, json_));
  const Command command = read_command(words);
  const AdminRequest::Kind kind = command.request.kind;
  if (kind == AdminRequest::Kind::tap || kind == AdminRequest::Kind::top) return watch(command);
  show(command, ask(command.request));
}

AdminResponse Session::ask(const AdminRequest& request) {
  AdminResponse response = inspector_.ask(request, response_timeout);
  if (response.fault == AdminResponse::Fault::invalid) throw UsageError(response.error);
  if (response.fault != AdminResponse::Fault::none) throw Failure(response.error);
  return response;
}

void Session::show(const Command& command, const AdminResponse& response) const {
  if (command.request.kind == AdminRequest::Kind::tap) {
    if (response.tapped.missed_bytes > 0)
      std::cerr << fmt::format("note: {} bytes of lines went by unseen\n", response.tapped.missed_bytes);
    for (const std::string& line : response.tapped.lines) print(printable_json(line) + '\n');
  } else if (json_) {
    print(printable_json(response_json(response, command.spec->members)) + '\n');
  } else {
    print(response_text(command, response));
  }
  for (const std::string& note : response.notes) std::cerr << "note: " << printable(note) << '\n';
}

void Session::watch(Command command) {
  constexpr std::uint64_t lines_at_a_time = 1000;
  const bool taps = command.request.kind == AdminRequest::Kind::tap;
  const WallClock clock;
  const ArrivalTime end = clock.now() + command.duration.value_or(interactive_ ? forever : 0s);
  const bool redraws = !taps && !json_ && end > clock.now() && ::isatty(STDOUT_FILENO) != 0;
  for (bool first = true;; first = false) {
    const AdminResponse response = ask(command.request);
    if (redraws) print("\x1b[H\x1b[J");
    if (interactive_ && (first || redraws)) std::cerr << "Enter or Ctrl-C stops.\n";
    show(command, response);
    if (taps) {
      command.request.cursors = response.tapped.cursors;
      command.request.limit = lines_at_a_time;
    }
    const Duration left = end - clock.now();
    if (left <= 0s || !sleep_unless_stopped(std::min<Duration>(left, taps ? 200ms : 1s), interactive_))
      return;
  }
}

void Session::report_error(std::string_view message, int status) {
  exit_status_ = std::max(exit_status_, status);
  std::cerr << "error: " << printable(message) << '\n';
  // A script can then count on one line for each command.
  if (json_) std::cout << printable(Json::object({{"error", message}}).dump()) << std::endl;
}

}  // namespace tidegate::console
