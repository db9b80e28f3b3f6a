#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cluster/member/status.hpp"
#include "connectors/http/node_client.hpp"
#include "plan/plan.hpp"

// What `cluster up`, `cluster down` and `cluster status` do. Each node is a detached `tidegate run`.
namespace tidegate::cluster {

struct UpOptions {
  std::filesystem::path folder;
  std::optional<std::size_t> nodes;  ///< If absent, as many as the folder has had, or else three.
  std::optional<std::size_t> tasks;
  std::string name;  ///< If empty, the name that the folder remembers, or else the default.
  /// If empty, the interval that the folder remembers, or else the default.
  std::string checkpoint_every;
  bool allow_state_loss = false;
  /// If empty, those that the folder remembers.
  std::vector<std::uint16_t> ports, link_ports;
};

/// Starts the nodes that are not running, and returns when all are ready. If one fails, it stops those that
/// it has started, and throws with that node's log.
ClusterStatus start_local_cluster(const Plan& plan, const UpOptions& options);
/// Stops every running node of the folder, and returns how many there were.
std::size_t stop_local_cluster(const std::filesystem::path& folder);

/// The first node of the folder that runs and answers. Throws a Failure if there is none.
http::Address find_running_node(const std::filesystem::path& folder);

/// Asks any running node for the status, and adds what only the folder shows.
ClusterStatus local_status(const std::filesystem::path& folder);
ClusterStatus request_status(const http::NodeClient& node);

}  // namespace tidegate::cluster
