#include "runtime/monitor/actor_prober.hpp"

#include "actors/gate.hpp"
#include "messages/probe.hpp"

namespace tidegate {

std::vector<ActorInfo> ActorProber::send(const std::shared_ptr<PendingRequest>& pending,
                                         const std::function<bool(std::string_view)>& is_target) const {
  pending->started = started_;
  pending->stopped = node_.stopped;
  // The probes share a reference count of their own, whose deleter runs when the last probe is destroyed.
  std::shared_ptr<PendingRequest> shared(pending.get(),
                                         [pending, wake = node_.wake](PendingRequest* /*same*/) {
                                           pending->done = true;
                                           wake();
                                         });
  std::vector<ActorInfo> probed;
  node_.gate.probe([&](Probe& probe) {
    if (!is_target(probe.name)) return false;
    probed.push_back({probe.name, probe.name.substr(0, probe.name.find('/')), {}, probe.order});
    probe.pending = shared;
    return true;
  });
  shared.reset();
  if (node_.runs_actors) node_.gate.drain();
  return probed;
}

void ActorProber::send_to_shard(const std::shared_ptr<PendingRequest>& pending, std::size_t feature,
                                std::size_t shard) const {
  const std::string name =
      "feature_partition/" + node_.topology.plan.features[feature].name + "/" + std::to_string(shard);
  send(pending, [&](std::string_view actor) { return actor == name; });
}

}  // namespace tidegate
