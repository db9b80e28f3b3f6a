#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "actors/source/record_scanner.hpp"
#include "cli/commands.hpp"
#include "cli/memory_flag.hpp"
#include "cli/run_flags.hpp"
#include "config/load.hpp"
#include "config/redirect.hpp"
#include "plan/destinations.hpp"
#include "runtime/feed/open_source.hpp"
#include "runtime/flat/prepare.hpp"
#include "runtime/node/summary.hpp"

// What the Python package runs. Its flags and its output change together with that package.
namespace tidegate::cli {
namespace {

struct FramesFlags {
  std::string pipeline;
  std::vector<std::string> sources;
  std::vector<std::string> sorted;
  std::string times_of;
  std::string from;
  std::string to;
  std::string rejects;
  bool only_loads = false;
  RunOptions options;
};

/// Writes what the source's rows are to be sorted by, as 64-bit integers.
void write_times(const Plan& plan, const SourcePlan& source) {
  RecordScanner scanner(source);
  const auto input = open_source(source, {.record_bytes = plan.limits.record_bytes});
  for (const auto& reader : input->discover()) {
    while (!reader->ended()) {
      const SourceBatch batch = scanner.read(reader->read(std::size_t{1} << 20U), 0);
      Buffer<std::int64_t> times(batch.size());
      for (std::size_t row = 0; row < batch.size(); ++row) {
        times[row] = batch.flags[row].is_faulty ? EventTime::min().nanos
                     : source.arrival.empty()   ? batch.times[row].nanos
                                                : batch.arrival(row).nanos;
      }
      std::cout.write(reinterpret_cast<const char*>(times.data()),
                      std::ssize(times) * std::streamsize{sizeof times[0]});
    }
  }
}

/// Writes every decision to Arrow's stream, and nothing to the pipeline's own outputs.
void write_frames(Plan plan, FramesFlags& flags) {
  replace_outputs(plan, {.rejects = flags.rejects,
                         .formats = {OutputFormat::arrow},
                         .names_version = plan.outputs.names_version});
  for (SourcePlan& source : plan.sources) {
    // The watermark can then follow the rows, so that old ones are dropped.
    if (std::ranges::count(flags.sorted, source.name) > 0 && !source.out_of_order && !is_recorded(plan))
      source.out_of_order = Duration{0};
  }
  RunOptions& options = flags.options;
  std::tie(options.from, options.to) = read_time_range(plan, flags.from, flags.to);
  std::cerr << "progress: finding the types of the columns\n";
  find_flat_columns(plan, TypeSearch::whole_input);
  options.abandon_node = true;
  options.on_progress = [](const Node& node) { std::cerr << "progress: " + describe_progress(node) + '\n'; };
  const RunResult result = replay(plan, options);
  report_run_result(plan, options, result);
  if (result.interrupted) throw Failure("the replay was interrupted");
  if (!result.lateness.empty()) throw Failure(result.lateness + "Do not use this output; replay again.");
}

}  // namespace

void add_frames(CLI::App& app) {
  const auto flags = std::make_shared<FramesFlags>();
  CLI::App* command = app.add_subcommand("frames")->group("");
  command->add_option("PIPELINE", flags->pipeline)->required();
  add_source_flag(*command, flags->sources);
  command->add_option("--sorted", flags->sorted)->allow_extra_args(false);
  command->add_option("--times-of", flags->times_of);
  command->add_option("--from", flags->from);
  command->add_option("--to", flags->to);
  command->add_option("--rejects", flags->rejects);
  command->add_option("--threads", flags->options.threads)->check(CLI::Range(1, 1024));
  add_memory_flag(*command, flags->options.memory);
  command->add_flag("--only-load", flags->only_loads);
  command->add_flag("--strict", flags->options.strict);
  command->callback([flags] {
    Plan plan = load_pipeline(flags->pipeline, flags->sources);
    redirect_sources(plan, flags->sources);
    if (flags->only_loads) return;
    const auto source = std::ranges::find(plan.sources, flags->times_of, &SourcePlan::name);
    source == plan.sources.end() ? write_frames(plan, *flags) : write_times(plan, *source);
  });
}

}  // namespace tidegate::cli
