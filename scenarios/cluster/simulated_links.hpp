#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scenarios/script/cluster_script.hpp"
#include "scenarios/world/logs.hpp"

namespace tidegate {

/// The messages in flight between simulated nodes. They arrive at once, unless a step of the scenario cuts,
/// loses, repeats or delays them. Each gets its own delay, so delays reorder them.
class SimulatedLinks {
 public:
  struct Message {
    std::size_t node = 0;
    std::size_t task = 0;
    std::string bytes;
  };

  /// `steps` must outlive it.
  SimulatedLinks(const std::vector<ClusterStep>& steps, Random random) : steps_(steps), random_(random) {}

  void send(std::size_t sender, const Message& message, ArrivalTime now) {
    using Kind = ClusterStep::Kind;
    std::vector<ArrivalTime> arrivals{now};
    for (const ClusterStep& step : steps_) {
      if (!step.lasts_at(now) || !affects(step, sender, message.node)) continue;
      if (step.kind == Kind::cut || (step.kind == Kind::lose && random_.chance(step.share))) return;
      if (step.kind == Kind::repeat && random_.chance(step.share))
        arrivals.push_back(arrivals.back() + std::chrono::milliseconds{random_.pick({0, 100, 1000})});
      if (step.kind != Kind::delay) continue;
      for (ArrivalTime& at : arrivals)
        at = at + std::chrono::ceil<std::chrono::milliseconds>(draw_delay(step.delay, random_));
    }
    for (const ArrivalTime at : arrivals) in_flight_.emplace(at, message);
  }

  ArrivalTime next_arrival() const {
    return in_flight_.empty() ? ArrivalTime::max() : in_flight_.begin()->first;
  }

  std::optional<Message> take(ArrivalTime now) {
    if (next_arrival() > now) return std::nullopt;
    return std::move(in_flight_.extract(in_flight_.begin()).mapped());
  }

 private:
  /// Whether the step applies to the link between two nodes. Tasks on the same node need no link.
  static bool affects(const ClusterStep& step, std::size_t one, std::size_t other) {
    const auto joins = [&](std::size_t near, std::size_t far) {
      return step.node.value_or(near) == near && step.peer.value_or(far) == far;
    };
    return one != other && (joins(one, other) || joins(other, one));
  }

  const std::vector<ClusterStep>& steps_;
  Random random_;
  std::multimap<ArrivalTime, Message> in_flight_;
};

}  // namespace tidegate
