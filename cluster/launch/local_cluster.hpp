#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cluster/member/status.hpp"
#include "connectors/http/node_client.hpp"
#include "plan/plan.hpp"

// A cluster on this machine. Its folder holds `cluster.json`, and for each node `node-N/` and `node-N.log`.
namespace tidegate::cluster {

struct UpOptions {
  std::filesystem::path folder;
  std::optional<std::size_t> nodes;  ///< Absent: as many as the folder has had, or three.
  std::optional<std::size_t> tasks;
  std::string name;  ///< With the next, empty for what the folder has had, or the default.
  std::string checkpoint_every;
  bool allow_state_loss = false;
};

/// Starts the nodes that do not run, and returns when all are ready. If one fails, it stops those that it has
/// started and throws what that one said.
ClusterStatus start_local_cluster(const Plan& plan, const UpOptions& options);
/// Returns how many nodes it stopped.
std::size_t stop_local_cluster(const std::filesystem::path& folder);

ClusterStatus local_status(const std::filesystem::path& folder);
ClusterStatus request_status(const http::NodeClient& node);

}  // namespace tidegate::cluster
