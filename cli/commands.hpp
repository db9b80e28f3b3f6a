#pragma once

#include <CLI/App.hpp>

// Each function adds one command to the program. A command fails by throwing a Failure or a UsageError.
namespace tidegate::cli {

void add_check(CLI::App& app);
void add_console(CLI::App& app);
void add_cluster(CLI::App& app);
void add_diff(CLI::App& app);
void add_explain(CLI::App& app);
void add_init(CLI::App& app);
void add_erase(CLI::App& app);
void add_finalize(CLI::App& app);
void add_repair(CLI::App& app);
void add_replay(CLI::App& app);
void add_frames(CLI::App& app);
void add_run(CLI::App& app);
void add_self_description(CLI::App& app);
void add_sim(CLI::App& app);
void add_state(CLI::App& app);
void add_tune(CLI::App& app);
void add_wait(CLI::App& app);

}  // namespace tidegate::cli
