#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <tuple>
#include <utility>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "cli/admin_endpoint.hpp"
#include "cli/commands.hpp"
#include "cli/run_flags.hpp"
#include "cli/spooled_pipes.hpp"
#include "connectors/kafka/settings.hpp"
#include "plan/finalize_plan.hpp"
#include "runtime/checkpoint/output_label.hpp"
#include "runtime/checkpoint/past_run.hpp"
#include "runtime/flat/part_log.hpp"
#include "runtime/flat/prepare.hpp"
#include "runtime/node/summary.hpp"

namespace tidegate::cli {
namespace {

struct ReplayFlags : RunFlags {
  std::string from;
  std::string to;
  std::string as_run;
};

/// Redraws one line of a terminal, and clears it at the end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (drawn_) std::cerr << clear;
  }

  /// The cursor goes back to the start, so that a warning overwrites the line.
  void draw(const std::string& text) {
    std::cerr << clear + text + '\r';
    drawn_ = true;
  }

 private:
  static constexpr const char* clear = "\r\x1b[K";
  bool drawn_ = false;
};

void note_ignored_settings(const Plan& plan) {
  if (std::ranges::any_of(plan.triggers, &TriggerPlan::starts_at_latest))
    log_info("a replay has no `latest` record to start after, so it decides them all");
  const auto waits_otherwise = [](const TriggerPlan& trigger) {
    return trigger.timeout != TriggerPlan{}.timeout ||
           std::any_of(trigger.needs.begin(), trigger.needs.end(),
                       [](const NeedPlan& need) { return need.until != Until::complete || need.max_lag; });
  };
  if (is_recorded(plan) || std::none_of(plan.triggers.begin(), plan.triggers.end(), waits_otherwise)) return;
  log_info(
      "without `arrival` this is a backfill: every need waits as `complete`, with no `timeout` and no "
      "`max_lag`");
}

/// Logs which stores are not written without --write-live. A notification may only follow a write to its
/// store, so such a feature is not published at all, unless --out takes its output.
void skip_live_stores(Plan& plan, bool has_out) {
  for (FeaturePlan& feature : plan.features) {
    if (!feature.publish || !feature.publish->store) continue;
    log_info("without --write-live, `{}` is not written to its store", feature.name);
    if (!has_out) feature.publish.reset();
  }
}

/// Turns off the outputs that would overwrite a node's plain files. A backfill replaces only its time range
/// in a partitioned folder, but it could replace a plain file only as a whole.
void skip_plain_files(Plan& plan) {
  const auto has_folder = [&](const auto& table) {
    return table->land || (table->output && is_partitioned(plan, *table->output));
  };
  if (std::ranges::none_of(plan.finalize, has_folder)) return;
  RealDisk disk(false);
  std::string skipped;
  const auto skip = [&](std::string& path, const char* instead) {
    const bool has_parts =
        !PartPaths{path}.list_folder().empty() && format_of_path(path) == OutputFormat::parquet &&
        std::ranges::count(plan.finalize, path, [](const auto& table) { return table->folder; }) == 0;
    if (path.empty() || path == "-" || (!disk.open_to_read(path) && !has_parts)) return;
    if (OutputLabel::parse(disk.label(path)).writer == OutputLabel::stateless_replay) return;
    skipped += (skipped.empty() ? "" : ", ") + std::exchange(path, instead);
  };
  OutputsPlan& outputs = plan.outputs;
  skip(outputs.decisions, "/dev/null");
  for (std::string* path :
       {&outputs.diverted, &outputs.late, &outputs.rejects, &outputs.corrections, &outputs.alerts})
    skip(*path, "");
  for (FeaturePlan& feature : plan.features) {
    if (feature.publish) skip(feature.publish->path, "");
  }
  if (skipped.empty()) return;
  if (outputs.decisions == "/dev/null") outputs.formats[output::decisions] = OutputFormat::jsonl;
  if (outputs.diverted.empty()) outputs.formats[output::diverted] = OutputFormat::jsonl;
  log_info("a backfill leaves a node's plain files alone, so nothing goes to {} (--out keeps every output)",
           skipped);
}

RunResult replay_with_progress(const Plan& plan, RunOptions options) {
  ProgressLine line;
  // Decisions that are printed on the terminal already show that the replay is moving.
  const bool shares_terminal = plan.outputs.decisions == "-" && ::isatty(STDOUT_FILENO) != 0;
  if (::isatty(STDERR_FILENO) != 0 && !shares_terminal) {
    options.on_progress = [&](const Node& node) { line.draw(describe_progress(node)); };
  }
  return replay(plan, options);
}

void replay_command(ReplayFlags& flags) {
  Plan plan = load_for_run(flags);
  refuse_cluster_state(flags.options.state);
  if (!flags.options.write_live && kafka::writes_topics(plan)) {
    log_info(
        "without --write-live nothing goes to a topic: decisions go to standard output instead, and the "
        "other outputs nowhere (--out keeps them all)");
    kafka::redirect_topic_outputs(plan);
  }
  if (!flags.options.write_live && writes_catalog(plan)) {
    log_info("without --write-live nothing goes to an Iceberg table (--out keeps its rows in a folder)");
    detach_written_catalogs(plan);
  }
  std::tie(flags.options.from, flags.options.to) = read_time_range(plan, flags.from, flags.to);
  if (!flags.options.write_live) skip_live_stores(plan, !flags.out.empty());
  const bool has_state = !flags.options.state.empty();
  if (!has_state && (flags.options.from.finite() || flags.options.to.finite())) skip_plain_files(plan);
  note_ignored_settings(plan);
  // A state knows its inputs by their names, so it cannot go on from a copy.
  const SpooledPipes pipes(plan, !has_state);
  find_flat_columns(plan, TypeSearch::whole_input);
  register_flat_schemas(plan);
  if (!flags.as_run.empty())
    flags.options.as_run = std::make_shared<const PastRun>(PastRun::read(plan, flags.as_run));
  const AdminEndpoint endpoint(flags, plan, /*is_live=*/false);
  const RunResult result = replay_with_progress(plan, flags.options);
  report_run_result(plan, flags.options, result);
  if (result.interrupted) {
    throw Failure(has_state ? "the replay was interrupted; the same command goes on from here"
                            : "the replay was interrupted");
  }
  if (result.lateness.empty()) return;
  throw Failure(result.lateness + (has_state
                                       ? "Then replay with a new --state and --overwrite, since this state "
                                         "keeps its decisions."
                                       : "Do not use this output; replay again."));
}

}  // namespace

void add_replay(CLI::App& app) {
  const auto flags = std::make_shared<ReplayFlags>();
  CLI::App* command = app.add_subcommand("replay", "Backfill, or re-run recorded traffic on a virtual clock");
  add_run_flags(*command, *flags);
  add_source_flag(*command, flags->sources);
  command->add_option("--from", flags->from, "Decide only triggers at or after this time")->type_name("TIME");
  command->add_option("--to", flags->to, "Decide only triggers before this time")->type_name("TIME");
  command
      ->add_option("--as-run", flags->as_run,
                   "Take the records as late that `max_delay` made late in the run with this state")
      ->type_name("DIR");
  command->add_flag("--write-live", flags->options.write_live,
                    "Write to the pipeline's topics, stores and Iceberg tables, as `run` does");
  command->footer(
      "Example:\n  tidegate replay pipeline.toml --from 2026-01-01 --to 2026-02-01 --out january");
  command->callback([flags] { replay_command(*flags); });
}

}  // namespace tidegate::cli
