#pragma once

#include <CLI/App.hpp>
#include <optional>
#include <string>

#include "cli/run_flags.hpp"
#include "cluster/network/tls.hpp"

namespace tidegate::cli {

/// The flags that make `run` a node of a cluster. The parser writes into this object, so it must outlive the
/// command that it is added to.
struct JoinFlags {
  void add_to(CLI::App& command);
  /// Joins the cluster, and returns when the node is stopped.
  void join(const Plan& plan, const RunFlags& run) const;

  std::optional<std::string> cluster;
  std::string name;
  std::optional<std::size_t> tasks;
  std::string advertise;
  std::string bind;
  cluster::TlsFiles tls;
};

CLI::Option* add_tasks_flag(CLI::App& command, std::optional<std::size_t>& tasks);

}  // namespace tidegate::cli
