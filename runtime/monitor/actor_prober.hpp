#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "actors/inspect/pending_request.hpp"
#include "runtime/monitor/monitored_node.hpp"

namespace tidegate {

/// Sends a request's probes to a node's actors. Only the driving thread calls it.
class ActorProber {
 public:
  /// `node` must outlive it. `started` is when this run began, which the actors need for their rates.
  ActorProber(const MonitoredNode& node, ArrivalTime started) : node_(node), started_(started) {}

  /// Probes each actor whose name `is_target` accepts, and returns those actors. When the last of them has
  /// handled its probe, `pending->done` is set and the driving thread is woken.
  std::vector<ActorInfo> send(const std::shared_ptr<PendingRequest>& pending,
                              const std::function<bool(std::string_view)>& is_target) const;
  /// The same for one shard of a feature.
  void send_to_shard(const std::shared_ptr<PendingRequest>& pending, std::size_t feature,
                     std::size_t shard) const;

 private:
  const MonitoredNode& node_;
  ArrivalTime started_;
};

}  // namespace tidegate
