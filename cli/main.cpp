#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <csignal>
#include <iostream>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/process_memory.hpp"
#include "base/standard_error.hpp"
#include "cli/commands.hpp"
#include "cli/memory_flag.hpp"

#ifdef TIDEGATE_MIMALLOC
#include <mimalloc.h>
#include <sys/prctl.h>
#endif

namespace {

constexpr int failed = 1;
constexpr int misused = 2;

void tune_allocator([[maybe_unused]] std::uint64_t limit) {
#ifdef TIDEGATE_MIMALLOC
  const bool is_scarce = limit < std::uint64_t{2} << 30U;
  // Huge pages save a large state most of its TLB misses, but can only be given back whole.
  mi_option_set_enabled(mi_option_large_os_pages, !is_scarce);
  ::prctl(PR_SET_THP_DISABLE, is_scarce ? 1 : 0, 0, 0, 0);
  // Chunks and checkpoints free memory in waves. If it went back to the kernel at once, the next wave would
  // have to fault it in again.
  mi_option_set(mi_option_decommit_delay, is_scarce ? 100 : 10'000);
#endif
}

int dispatch(int argc, char** argv) {
  CLI::App app("Holds each trigger until the features it needs are up to date.", "tidegate");
  app.set_version_flag("--version", "tidegate " TIDEGATE_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Example:\n"
      "  tidegate init payments.csv merchants.csv -o pipeline.toml\n"
      "  tidegate replay pipeline.toml");
  tidegate::cli::add_init(app);
  tidegate::cli::add_replay(app);
  tidegate::cli::add_frames(app);
  tidegate::cli::add_run(app);
  tidegate::cli::add_check(app);
  tidegate::cli::add_explain(app);
  tidegate::cli::add_diff(app);
  tidegate::cli::add_tune(app);
  tidegate::cli::add_sim(app);
  tidegate::cli::add_state(app);
  tidegate::cli::add_repair(app);
  tidegate::cli::add_finalize(app);
  tidegate::cli::add_erase(app);
  tidegate::cli::add_wait(app);
  tidegate::cli::add_cluster(app);
  tidegate::cli::add_console(app);
  tidegate::cli::add_self_description(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::RuntimeError& ending) {
    return ending.get_exit_code();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : misused;
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  // A closed pipe or a file size limit must be a write error with a message, not a silent death.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // An allocator that is written in C cannot throw, and would abort without a word.
  std::set_new_handler([] {
    std::fprintf(stderr, "error: %s\n", tidegate::out_of_memory);
    std::_Exit(failed);
  });
  tune_allocator(tidegate::machine_memory() / 2);
  tidegate::cli::on_memory_limit = tune_allocator;
#ifdef TIDEGATE_MIMALLOC
  // A thread's first memory has small pages, which suits the hundreds of idle threads that a live run can
  // have. A backfill has few, and their batches lie just there.
  if (argc > 1 && std::string_view(argv[1]) == "replay") mi_option_set(mi_option_eager_commit_delay, 0);
#endif
  try {
    tidegate::start_log();
    return dispatch(argc, argv);
  } catch (const tidegate::UsageError& error) {
    std::cerr << error.what() << '\n';
    return misused;
  } catch (const std::exception& error) {
    if (tidegate::standard_error_has_room())
      std::cerr << "error: " << tidegate::describe_failure(error) << '\n';
    return failed;
  }
}
