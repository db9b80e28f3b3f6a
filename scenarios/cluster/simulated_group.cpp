#include "scenarios/cluster/simulated_group.hpp"

#include <algorithm>
#include <utility>

namespace tidegate {

void SimulatedGroup::join(std::size_t node) {
  expiries_[node] = ArrivalTime::max();
  rebalance();
}

void SimulatedGroup::leave(std::size_t node) {
  expiries_.erase(node);
  rebalance();
}

void SimulatedGroup::stop_heartbeats(std::size_t node, ArrivalTime now) {
  if (has(node)) expiries_[node] = std::min(expiries_[node], now + session_timeout_);
}

ArrivalTime SimulatedGroup::next_expiry() const {
  ArrivalTime next = ArrivalTime::max();
  for (const auto& member : expiries_) next = std::min(next, member.second);
  return next;
}

void SimulatedGroup::expire(ArrivalTime now) {
  if (std::erase_if(expiries_, [&](const auto& member) { return member.second <= now; }) > 0) rebalance();
}

void SimulatedGroup::rebalance() {
  for (std::size_t task = 0; task < owners_.size(); ++task) {
    const std::optional<std::size_t> owner = owners_[task];
    if (owner && !has(*owner)) former_owners_[task] = std::exchange(owners_[task], std::nullopt);
  }
  if (expiries_.empty()) return;
  const auto load = [&](std::size_t node) { return std::ranges::count(owners_, std::optional(node)); };
  const auto by_load = [&](const auto& left, const auto& right) {
    return load(left.first) < load(right.first);
  };
  while (true) {
    const std::size_t idlest = std::ranges::min_element(expiries_, by_load)->first;
    const std::size_t busiest = std::ranges::max_element(expiries_, by_load)->first;
    auto task = std::ranges::find(owners_, std::optional<std::size_t>());
    if (task == owners_.end()) {
      if (load(busiest) <= load(idlest) + 1) return;
      task = std::ranges::find(owners_, std::optional(busiest));
      former_owners_[static_cast<std::size_t>(task - owners_.begin())] = busiest;
    }
    *task = idlest;
  }
}

}  // namespace tidegate
