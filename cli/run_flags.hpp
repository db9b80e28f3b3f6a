#pragma once

#include <CLI/App.hpp>
#include <optional>
#include <string>
#include <utility>

#include "cli/http_flags.hpp"
#include "runtime/node/drive.hpp"

// What `run` and `replay` share.
namespace tidegate::cli {

struct RunFlags {
  std::string pipeline;
  std::string out;
  std::optional<OutputFormat> format;
  std::vector<std::string> sources;  ///< Only `replay` has the flag.
  HttpFlags http;
  RunOptions options;
};

/// Reads --checkpoint-every. Throws a UsageError unless it is a positive duration.
Duration parse_checkpoint_interval(const std::string& text);

/// Reads --from and --to, which may be empty, by the time rules of the first trigger's source, or else as RFC
/// 3339. Throws a UsageError unless they are times in that order.
std::pair<EventTime, EventTime> read_time_range(const Plan& plan, const std::string& from,
                                                const std::string& to);

/// The values must outlive the command, as must `flags`.
CLI::Option* add_format_flag(CLI::App& command, std::optional<OutputFormat>& format);
void add_source_flag(CLI::App& command, std::vector<std::string>& assignments);
void add_run_flags(CLI::App& command, RunFlags& flags);

/// The pipeline, with its outputs where `--out` sends them. Throws a Failure if decisions would go nowhere.
Plan load_for_run(RunFlags& flags);

/// Finds the columns of the flat outputs, as a live node with this state directory does.
void find_live_columns(Plan& plan, const std::string& state);

/// Throws a Failure if a cluster's node has used the directory, since a single node would start from nothing.
void refuse_cluster_state(const std::string& state);

/// Prints the summary. Throws a Failure if a source had rejects and no usable record, or if lines are lost.
void report_run_result(const Plan& plan, const RunOptions& options, const RunResult& result);

}  // namespace tidegate::cli
