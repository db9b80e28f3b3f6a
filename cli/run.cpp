#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <algorithm>
#include <array>
#include <memory>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "cli/admin_endpoint.hpp"
#include "cli/commands.hpp"
#include "cli/join_flags.hpp"
#include "cli/run_flags.hpp"
#include "config/load.hpp"
#include "config/warnings.hpp"
#include "runtime/flat/prepare.hpp"
#include "runtime/node/waker.hpp"

namespace tidegate::cli {
namespace {

/// Reports that held triggers are dropped. That is a warning for files and topics, which the next run reads
/// again, and a failure for standard input.
void report_dropped_triggers(const Plan& plan) {
  const auto reads_standard_input = [&](const TriggerPlan& trigger) {
    return std::ranges::count(plan.sources[trigger.source].paths, "-") > 0;
  };
  if (std::ranges::none_of(plan.triggers, reads_standard_input))
    return log_warning("without --state, held triggers are not kept");
  throw Failure(
      "without --state, held triggers are not kept, and those from standard input get no decision; pass "
      "--state");
}

/// Lets a variable stand for each flag, so that a container or a unit file needs no command line. A flag that
/// gives up data is for one start alone, and the tokens have variables of their own.
void take_flags_from_environment(CLI::App& command) {
  constexpr std::array<std::string_view, 5> never{"help", "token", "allow-state-loss", "overwrite",
                                                  "skip-gaps"};
  for (CLI::Option* option : command.get_options()) {
    const std::string name = option->get_single_name();
    if (option->get_group().empty() || std::ranges::count(never, name) > 0) continue;
    option->envname("TIDEGATE_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}})));
  }
}

void run_single_node(Plan plan, RunFlags& flags) {
  refuse_cluster_state(flags.options.state);
  AdminEndpoint endpoint(flags, plan, /*is_live=*/true);
  flags.options.read_again = [&] { return load_pipeline(flags.pipeline); };
  flags.options.on_new_rules = [&](const Plan& changed) {
    endpoint.take_new_rules(changed);
    // The summary counts the rules that the node has at its end.
    plan.triggers = changed.triggers;
  };
  const RunResult result = run(plan, flags.options);
  report_run_result(plan, flags.options, result);
  if (result.held > 0 && flags.options.state.empty()) report_dropped_triggers(plan);
}

}  // namespace

void add_run(CLI::App& app) {
  const auto flags = std::make_shared<RunFlags>();
  CLI::App* command =
      app.add_subcommand("run", "Run live: follow the inputs until stopped, or until all have ended");
  add_run_flags(*command, *flags);
  const auto joining = std::make_shared<JoinFlags>();
  joining->add_to(*command);
  take_flags_from_environment(*command);
  flags->options.write_live = true;
  command->footer(
      "Examples:\n"
      "  tidegate run pipeline.toml --state state --out out\n"
      "  tidegate run pipeline.toml --cluster scoring --state state --listen 127.0.0.1:9464\n\n"
      "SIGINT and SIGTERM save the state and exit with 0. SIGHUP takes new rules and derived values.");
  command->callback([flags, joining] {
    Waker::take_hangups();
    Plan plan = load_for_run(*flags);
    log_warnings(pipeline_warnings(plan));
    log_warnings(rolled_file_warnings(plan));
    find_live_columns(plan, flags->options.state);
    register_flat_schemas(plan);
    if (joining->cluster) return joining->join(plan, *flags);
    run_single_node(std::move(plan), *flags);
  });
}

}  // namespace tidegate::cli
