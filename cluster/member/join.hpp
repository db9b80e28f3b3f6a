#pragma once

#include <optional>

#include "admin/server/server.hpp"
#include "cluster/network/link_options.hpp"
#include "runtime/node/drive.hpp"

namespace tidegate::cluster {

struct JoinOptions {
  std::string cluster;
  std::string name;                  ///< The node's name. If empty, the advertised address.
  std::optional<std::size_t> tasks;  ///< If absent, as many as the cluster has, or else `default_tasks`.
  LinkOptions links;
  RunOptions run;
  std::string text;  ///< Of the node's own pipeline file.
  /// Makes a plan of a pipeline that is applied to the cluster, or throws why this node cannot run it. Unless
  /// it `is_trial`, it also registers schemas. Any thread may call it.
  std::function<Plan(const std::string& text, bool is_trial)> load;
};

/// Runs the pipeline as a node of a cluster, until SIGINT or SIGTERM. Call it before starting any thread.
/// `listen` makes the HTTP server, or returns null for none. Throws a UsageError if the node is refused, and
/// a Failure if it cannot go on.
void join(const Plan& plan, const JoinOptions& options,
          const std::function<std::unique_ptr<http::Server>()>& listen);

/// Runs the checks of `join` and throws as it would, but changes nothing. `state` may be empty. An empty
/// `cluster` means the one that was last joined from `state`.
void check_join(const Plan& plan, const std::string& state, const std::string& cluster,
                bool allow_state_loss = false);

}  // namespace tidegate::cluster
