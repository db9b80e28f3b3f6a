#pragma once

#include <optional>

#include "admin/server/server.hpp"
#include "cluster/network/link_options.hpp"
#include "runtime/node/drive.hpp"

namespace tidegate::cluster {

struct JoinOptions {
  std::string cluster;
  std::string name;                  ///< Empty: the advertised address.
  std::optional<std::size_t> tasks;  ///< Absent: as many as the cluster has, or the usual number.
  LinkOptions links;
  RunOptions run;
};

/// Runs the pipeline as a node of a cluster, until SIGINT or SIGTERM. Call it before starting threads.
/// `listen` may give null. Throws a UsageError if the node is refused, and a Failure if it cannot go on.
void join(const Plan& plan, const JoinOptions& options,
          const std::function<std::unique_ptr<http::Server>()>& listen);

/// Throws what `join` would refuse this pipeline with, and changes nothing. `state` may be empty, and so may
/// `cluster`, for the one that was last joined from `state`.
void check_join(const Plan& plan, const std::string& state, const std::string& cluster,
                bool allow_state_loss = false);

}  // namespace tidegate::cluster
