#include <fmt/core.h>

#include <filesystem>
#include <memory>
#include <thread>

#include "admin/server/repair_route.hpp"
#include "base/retry.hpp"
#include "cli/commands.hpp"
#include "cli/http_flags.hpp"
#include "cli/report.hpp"

namespace tidegate::cli {
namespace {

struct RepairFlags {
  HttpFlags http;
  RepairRequest request;
  std::vector<std::string> from;
  std::string replace;
  bool json = false;
  bool wait = false;
  bool no_wait = false;
};

RepairRequest make_request(const RepairFlags& flags, RepairStep step) {
  RepairRequest request = flags.request;
  request.step = step;
  for (std::string& file : request.files) file = std::filesystem::absolute(file).string();
  if (!flags.replace.empty()) request.replace = read_replaced_span(flags.replace);
  if (!flags.replace.empty() && !request.replace)
    throw UsageError("--replace takes two times in order, as in 2026-01-01T10:00:00Z..2026-01-01T11:00:00Z");
  for (const std::string& start : flags.from) {
    if (read_replay_start(start, request)) continue;
    throw UsageError(fmt::format("--from: `{}` is none of `start`, POSITION and PARTITION:POSITION", start));
  }
  return request;
}

void take_step(const RepairFlags& flags, RepairStep step) {
  RepairRequest request = make_request(flags, step);
  http::NodeClient node = flags.http.client();
  // There is no time limit: a swap's time grows with its slice, and giving up here would not stop it.
  node.timeout = {};
  RepairReport report = send_repair_request(node, request);
  if (report.is_usage_error) throw UsageError(report.refusal);
  request.step = RepairStep::status;
  const bool waits = is_query(step) ? flags.wait : !flags.no_wait;
  Backoff backoff(std::chrono::milliseconds{2}, std::chrono::milliseconds{50});
  while (waits && report.refusal.empty() && report.is_busy()) {
    std::this_thread::sleep_for(backoff.next());
    report = send_repair_request(node, request);
  }
  // Of the refusals, only that of a swap comes with figures: those of the checks that failed.
  const bool has_result =
      report.refusal.empty() || (step == RepairStep::swap && report.state == RepairState::refused);
  if (flags.json || has_result)
    print_report(flags.json                 ? as_json(report)
                 : step == RepairStep::diff ? differences_text(report)
                                            : as_text(report));
  if (!report.refusal.empty()) throw Failure(report.refusal);
  if (step != RepairStep::start && !flags.wait) return;
  if (report.state == RepairState::nothing_newer) throw Failure("a repair cannot help");
  if (report.state == RepairState::refused) throw Failure("the checks do not pass");
  if (report.state == RepairState::failed) throw Failure("the replay failed");
}

void add_allowances(CLI::App& command, RepairAllowance& allow) {
  const auto add = [&](const char* flag, std::uint64_t& most, const char* purpose) {
    command.add_option(flag, most, purpose)->type_name("N")->check(CLI::NonNegativeNumber.description(""));
  };
  add("--allow-missing", allow.missing, "Let this many live entities be absent from the replay; they stay");
  add("--allow-duplicates", allow.duplicates, "Let this many duplicate keys pass");
  add("--allow-rejects", allow.rejects, "Let this many records of an export be rejected");
}

}  // namespace

void add_repair(CLI::App& app) {
  const auto flags = std::make_shared<RepairFlags>();
  CLI::App* repair =
      app.add_subcommand("repair", "Replay one slice of a running node, check it, and swap it in");
  repair->require_subcommand(1);
  repair->footer(
      "Example:\n"
      "  tidegate repair start risks --slice eu --connect 127.0.0.1:8080\n"
      "  tidegate repair swap risks --slice eu --connect 127.0.0.1:8080\n\n"
      "Exit status: 0 done, 1 failed, refused or of no help, 2 wrong usage.");
  const auto add = [&](RepairStep step, const std::string& purpose, std::string_view more = "") {
    const std::string name(repair_step_names[static_cast<std::size_t>(step)]);
    CLI::App* command = repair->add_subcommand(name, purpose);
    command->add_option("SOURCE", flags->request.source, "The source; all its features are repaired together")
        ->required();
    command
        ->add_option_function<std::string>(
            "--slice", [flags](const std::string& slice) { flags->request.slice = slice; },
            "The slice, if the source has them")
        ->type_name("NAME");
    flags->http.add_connect(*command)->required();
    add_json_flag(*command, flags->json);
    if (!is_query(step))
      command->add_flag("--no-wait", flags->no_wait, "Do not wait for the replay or the writes");
    command->footer(fmt::format("Example:\n  tidegate repair {} risks{} --slice eu --connect 127.0.0.1:8080",
                                name, more));
    command->callback([flags, step] { take_step(*flags, step); });
    return command;
  };
  CLI::App* start =
      add(RepairStep::start, "Isolate the slice's publisher, replay into a staging view, and check it");
  start
      ->add_option("--file", flags->request.files,
                   "Replay these files of the node's machine instead of the log")
      ->type_name("FILE");
  start->add_flag("--partial", flags->request.partial, "The files hold only the rows to correct");
  start->add_option("--replace", flags->replace, "In this span the slice becomes exactly the files")
      ->type_name("FROM..TO");
  start
      ->add_option("--from", flags->from,
                   "`start`, POSITION or PARTITION:POSITION, instead of the last verified position")
      ->type_name("WHERE")
      ->allow_extra_args(false);
  add_allowances(*start, flags->request.allow);
  add(RepairStep::status, "Show where the slice's repair stands")
      ->add_flag("--wait", flags->wait, "Wait for the replay and the store, and exit as `start` would");
  add(RepairStep::compare, "Look a key up in the live view, and in the staged or the old one", " u17")
      ->add_option("KEY", flags->request.key, "One word for each field of the key")
      ->required();
  add(RepairStep::diff, "List every key and published window in which the two views differ");
  add_allowances(*add(RepairStep::swap, "Check again and, if the checks pass, make the staging view live"),
                 flags->request.allow);
  add(RepairStep::rollback, "Make the old view live again, with the rows that have come since");
  add(RepairStep::discard, "Drop the view that is not live, and end the isolation");
}

}  // namespace tidegate::cli
