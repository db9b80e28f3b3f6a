#pragma once

#include <CLI/App.hpp>
#include <string>

#include "runtime/node/drive.hpp"

// What `run` and `replay` share.
namespace tidegate::cli {

struct RunFlags {
  std::string pipeline;
  std::string out;
  RunOptions options;
};

/// `flags` must outlive the command.
void add_run_flags(CLI::App& command, RunFlags& flags);

/// The pipeline, with its outputs where `--out` sends them.
Plan load_for_run(const RunFlags& flags);

/// Prints the summary. Throws a Failure if a source had rejects and no usable record.
void conclude(const Plan& plan, const RunResult& result);

}  // namespace tidegate::cli
