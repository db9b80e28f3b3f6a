#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "base/log.hpp"
#include "base/parse_exactly.hpp"
#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "scenarios/check/results.hpp"

namespace tidegate::cli {
namespace {

struct SimFlags {
  std::vector<std::string> files;
  std::string seed = "1";
  std::string seeds;
  std::string junit;
  std::string report;
  std::string out;
  bool json = false;
  bool verbose = false;
};

std::uint64_t read_number(std::string_view flag, std::string_view text, std::uint64_t least) {
  if (const auto number = parse_exactly<std::uint64_t>(text); number && *number >= least) return *number;
  throw UsageError(fmt::format("{}: `{}` is not a whole number from {} up", flag, text, least));
}

void sim(const SimFlags& flags) {
  const ScenarioOptions options{.seed = read_number("--seed", flags.seed, 0),
                                .seeds = flags.seeds.empty() ? 0 : read_number("--seeds", flags.seeds, 1),
                                .traced = !flags.report.empty(),
                                .out = flags.out};
  if (!flags.out.empty() && flags.files.size() > 1) throw UsageError("--out takes one scenario at a time");
  std::vector<Scenario> scenarios;
  std::ranges::transform(flags.files, std::back_inserter(scenarios), load_scenario);
  // The simulated processes log the faults that a scenario injects, which are no problem of this process.
  if (!flags.verbose) set_log_level(LogLevel::off);

  std::vector<ScenarioResult> trials;
  for (const Scenario& scenario : scenarios) {
    trials.push_back(run_scenario(scenario, options));
    if (!flags.json) print_report(text_result(trials.back()));
  }
  if (flags.json) print_report(json_results(trials));
  if (!flags.junit.empty()) write_file(flags.junit, junit_results(trials));
  const auto failed = std::ranges::count(trials, false, &ScenarioResult::passed);
  if (!flags.report.empty()) {
    std::vector<Trace> traces;
    traces.reserve(trials.size());
    for (ScenarioResult& trial : trials) traces.push_back(std::move(trial.trace));
    write_file(flags.report, render_report(traces));
  }
  if (failed > 0) throw Failure(fmt::format("{} of {} scenarios failed", failed, trials.size()));
}

}  // namespace

void add_sim(CLI::App& app) {
  const auto flags = std::make_shared<SimFlags>();
  CLI::App* command = app.add_subcommand("sim", "Run scripted scenarios on a virtual clock");
  command->add_option("SCENARIO", flags->files, "The scenario files")->required();
  command->add_option("--seed", flags->seed, "Decides all that is random (default 1)")->type_name("N");
  command
      ->add_option(
          "--seeds", flags->seeds,
          "Add random faults, N times from --seed on, and check the promise instead of the expectations")
      ->type_name("N");
  command->add_option("--report", flags->report, "Draw the runs on one HTML page")->type_name("FILE");
  command->add_option("--junit", flags->junit, "Write the results as JUnit XML")->type_name("FILE");
  command->add_option("--out", flags->out, "Keep the run's inputs and outputs in this folder")
      ->type_name("DIR");
  add_json_flag(*command, flags->json);
  command->add_flag("--verbose", flags->verbose, "Show the steps, and what the simulated tidegate logs");
  command->footer(
      "Examples:\n"
      "  tidegate sim outage.scenario --report outage.html\n"
      "  tidegate sim outage.scenario --seeds 1000\n\n"
      "Exits with 0 if all pass, 1 if one fails, and 2 if one cannot be read.");
  command->callback([flags] { sim(*flags); });
}

}  // namespace tidegate::cli
