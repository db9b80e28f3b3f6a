#include "cli/run_flags.hpp"

#include <fmt/core.h>

#include <iostream>

#include "base/count_text.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/standard_error.hpp"
#include "base/time_text.hpp"
#include "cli/memory_flag.hpp"
#include "cluster/member/node_directory.hpp"
#include "config/load.hpp"
#include "config/redirect.hpp"
#include "plan/destinations.hpp"
#include "runtime/flat/prepare.hpp"
#include "runtime/node/start_check.hpp"
#include "runtime/node/summary.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate::cli {
namespace {

EventTime read_bound(const Plan& plan, std::string_view flag, const std::string& text, EventTime absent) {
  if (text.empty()) return absent;
  const TimeReader plain({});
  auto time = plan.triggers.empty()
                  ? std::nullopt
                  : TimeReader(plan.sources[plan.triggers.front().source].time_rules).read(text);
  if (!time) time = plain.read(text);
  if (!time) throw UsageError(fmt::format("{}: {}", flag, plain.explain(text)));
  return *time;
}

}  // namespace

std::pair<EventTime, EventTime> read_time_range(const Plan& plan, const std::string& from,
                                                const std::string& to) {
  const std::pair range{read_bound(plan, "--from", from, EventTime::min()),
                        read_bound(plan, "--to", to, EventTime::max())};
  if (range.first >= range.second) throw UsageError("--from must be before --to");
  return range;
}

Duration parse_checkpoint_interval(const std::string& text) {
  const auto interval = parse_duration(text);
  if (interval && interval->count() > 0) return *interval;
  throw UsageError(
      fmt::format("--checkpoint-every: `{}` is not a positive duration, such as 250ms or 10s", text));
}

CLI::Option* add_format_flag(CLI::App& command, std::optional<OutputFormat>& format) {
  return command
      .add_option_function<std::string>(
          "--format", [&format](const std::string& name) { format = format_of_path('.' + name); },
          "The format of the decisions under --out")
      ->check(CLI::IsMember({"jsonl", "parquet", "csv"}));
}

void add_source_flag(CLI::App& command, std::vector<std::string>& assignments) {
  command.add_option("--source", assignments, "Read this file, folder or glob in place of a source's input")
      ->allow_extra_args(false)
      ->type_name("NAME=PATH");
}

void add_run_flags(CLI::App& command, RunFlags& flags) {
  RunOptions& options = flags.options;
  options.abandon_node = true;
  const auto set_interval = [&options](const std::string& text) {
    options.checkpoint_every = parse_checkpoint_interval(text);
    options.commits_early = false;
  };
  constexpr int most_threads = 1024;
  constexpr int most_chunk_bytes = 1 << 28;
  command.add_option("PIPELINE", flags.pipeline, "The pipeline file")->required();
  command.add_option("--out", flags.out, "Send every output to DIR/NAME.jsonl")->type_name("DIR");
  add_format_flag(command, flags.format);
  command.add_option("--state", options.state, "Keep state here, and go on from it")->type_name("DIR");
  command
      .add_option_function<std::string>(
          "--checkpoint-every", set_interval,
          "How often state is saved and transactions are committed (default 1s, and sooner for topics)")
      ->type_name("DURATION");
  command.add_flag("--allow-state-loss", options.allow_state_loss,
                   "Start even if saved state or held triggers are dropped");
  command.add_flag("--overwrite", options.overwrite, "Replace output that the state does not account for");
  command.add_flag("--skip-gaps", options.skip_gaps,
                   "Start even if a topic has lost records that were not read yet");
  command.add_option("--threads", options.threads, "Worker threads (default: one for each core)")
      ->check(CLI::Range(1, most_threads));
  add_memory_flag(command, options.memory);
  command.add_flag("--strict", options.strict, "Fail at the first rejected record");
  flags.http.add_listen(command);
  // For tests, and so left out of the help.
  command.add_flag("--always-hold", options.always_hold)->group("");
  command.add_option("--chunk-bytes", options.chunk_bytes)->check(CLI::Range(1, most_chunk_bytes))->group("");
  command.add_option("--chunks-in-flight", options.chunks_in_flight)->group("");
}

Plan load_for_run(RunFlags& flags) {
  Plan plan = load_pipeline(flags.pipeline, flags.sources);
  flags.options.named_outputs = destinations_of(plan);
  redirect_sources(plan, flags.sources);
  if (!flags.out.empty()) {
    redirect_outputs(plan, flags.out, flags.format);
  } else if (flags.format == OutputFormat::csv && plan.outputs.decisions == "-" &&
             flags.options.state.empty()) {
    plan.outputs.formats[output::decisions] = OutputFormat::csv;
  } else if (flags.format) {
    throw UsageError("--format needs --out; in a pipeline, end an output's path in .parquet or .csv");
  }
  check_diverted_output(plan);
  return plan;
}

void find_live_columns(Plan& plan, const std::string& state) {
  const bool has_run =
      !state.empty() && (SnapshotStore::exists(state) || cluster::NodeDirectory::exists(state));
  find_flat_columns(plan, has_run ? TypeSearch::restart : TypeSearch::first_start);
}

void refuse_cluster_state(const std::string& state) {
  if (state.empty() || !cluster::NodeDirectory::exists(state)) return;
  throw Failure(
      fmt::format("{} is the folder of a cluster's node, and a single node would decide every trigger again. "
                  "Start it with `run --cluster NAME`, or give --state another directory.",
                  state));
}

void report_run_result(const Plan& plan, const RunOptions& options, const RunResult& result) {
  if (standard_error_has_room()) std::cerr << summarize(plan, result);
  if (result.unwritten_lines > 0) {
    const std::string lines = counted_with_commas(result.unwritten_lines, "line");
    if (options.state.empty()) {
      throw Failure(
          fmt::format("stopped with {} unwritten, since an output's reader had stalled; with --state, such "
                      "lines are kept",
                      lines));
    }
    log_warning("stopped with {} unwritten; the state keeps them, and the next start writes them first",
                lines);
  }
  fail_if_unusable(plan, result);
}

}  // namespace tidegate::cli
