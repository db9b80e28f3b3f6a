#include <fmt/core.h>
#include <unistd.h>

#include <iostream>
#include <memory>

#include "base/parse_exactly.hpp"
#include "base/time_text.hpp"
#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "cli/tune/tuning.hpp"

namespace tidegate::cli {
namespace {

struct TuneFlags {
  std::string pipeline;
  std::string target = "99%";
  std::vector<std::string> timeouts;
  bool json = false;
};

/// Reads --target as the share that may time out. Nobody aims for most triggers to time out, so 99% and 1%
/// both give 0.01.
double read_allowed_share(const std::string& target) {
  const bool is_percent = target.ends_with('%');
  const auto number = parse_exactly<double>(target.substr(0, target.size() - (is_percent ? 1 : 0)));
  const double share = number.value_or(0) / (is_percent ? 100 : 1);
  if (!number || !(share >= 0 && share <= 1))
    throw UsageError(fmt::format("--target: `{}` is not a share, such as 99.9% or 0.999", target));
  return std::min(share, 1 - share);
}

void tune_command(const TuneFlags& flags) {
  TuneOptions options{.allowed = read_allowed_share(flags.target)};
  for (const std::string& text : flags.timeouts) {
    const auto timeout = text == "never" ? forever : parse_duration(text);
    if (!timeout || timeout->count() < 0)
      throw UsageError(fmt::format("--timeouts: `{}` is not a timeout, such as 250ms, 10s or never", text));
    options.timeouts.push_back(*timeout);
  }
  if (::isatty(STDERR_FILENO) != 0)
    options.on_step = [](const std::string& step) { std::cerr << step << '\n'; };
  const Tuning tuning = tune(flags.pipeline, options);
  print_report(flags.json ? tuning_json(tuning) : tuning_text(tuning));
}

}  // namespace

void add_tune(CLI::App& app) {
  const auto flags = std::make_shared<TuneFlags>();
  CLI::App* command = app.add_subcommand("tune", "Choose timeouts, delays and margins from past traffic");
  command
      ->add_option("PIPELINE", flags->pipeline, "The pipeline file; for timeouts, its sources need `arrival`")
      ->required();
  command
      ->add_option("--target", flags->target,
                   "The share of triggers, records and commits to be in time (default 99%); 1% says the same")
      ->type_name("SHARE");
  command
      ->add_option("--timeouts", flags->timeouts, "The timeouts to compare (default: chosen from the waits)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->type_name("DURATION,...");
  add_json_flag(*command, flags->json);
  command->footer("Example:\n  tidegate tune pipeline.toml --target 99.9% --timeouts 100ms,1s,5s");
  command->callback([flags] { tune_command(*flags); });
}

}  // namespace tidegate::cli
