#include <fmt/core.h>

#include <memory>

#include "base/json.hpp"
#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "runtime/checkpoint/state_report.hpp"
#include "runtime/upgrade/upgrade.hpp"

namespace tidegate::cli {
namespace {

struct StateFlags {
  std::string directory;
  std::string target;
  bool json = false;
};

SnapshotStore open_to_read(const std::string& directory) {
  return {directory, SnapshotStore::Access::read};
}

/// Opening a state verifies every block, so all that is left to do is to report its size.
void verify_and_report(const std::string& directory, bool json) {
  blocks::StreamSize total;
  for (const auto& [name, size] : open_to_read(directory).streams()) {
    total.blocks += size.blocks;
    total.bytes += size.bytes;
  }
  if (json) {
    const Json report = Json::object(
        {{"directory", directory}, {"sound", true}, {"blocks", total.blocks}, {"bytes", total.bytes}});
    return print_report(report.dump());
  }
  print_report(fmt::format("{} is sound: {} blocks, {} bytes, every checksum ok", directory, total.blocks,
                           total.bytes));
}

}  // namespace

void add_state(CLI::App& app) {
  const auto flags = std::make_shared<StateFlags>();
  CLI::App* state =
      app.add_subcommand("state", "Inspect, verify or back up a state directory, even a running node's");
  state->require_subcommand(1);
  state->footer("Example:\n  tidegate state inspect state");
  const auto add = [&](const std::string& name, const std::string& purpose, const std::string& arguments) {
    CLI::App* command = state->add_subcommand(name, purpose);
    command->add_option("DIR", flags->directory, "The state directory")->required();
    add_json_flag(*command, flags->json);
    command->footer(fmt::format("Example:\n  tidegate state {} {}", name, arguments));
    return command;
  };
  add("inspect", "Show positions, watermarks, held triggers and sizes", "state")->callback([flags] {
    SnapshotStore store = open_to_read(flags->directory);
    stage_upgrade(store);
    print_report(inspect_state(store, flags->json));
  });
  add("verify", "Check every block", "state")->callback([flags] {
    verify_and_report(flags->directory, flags->json);
  });
  CLI::App* backup =
      add("backup", "Copy the last checkpoint, compacted, and verify the copy", "state backups/monday");
  backup->add_option("TARGET", flags->target, "A directory that holds no state yet")->required();
  backup->callback([flags] {
    open_to_read(flags->directory).copy_to(flags->target);
    verify_and_report(flags->target, flags->json);
  });
}

}  // namespace tidegate::cli
