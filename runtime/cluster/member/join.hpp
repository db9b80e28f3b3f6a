#pragma once

#include <optional>

#include "runtime/cluster/links/link_options.hpp"
#include "runtime/http/server.hpp"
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

}  // namespace tidegate::cluster
