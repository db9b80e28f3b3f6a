#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/script/inputs.hpp"

namespace tidegate {

/// Something that happens to a cluster: first what a node does at an instant, then what lasts a while.
struct ClusterStep {
  enum class Kind : std::uint8_t { start, stop, crash, wipe, freeze, cut, delay, lose, repeat, bad_commits };

  Kind kind = Kind::start;
  ArrivalTime at;
  ArrivalTime end;
  std::optional<std::size_t> node;  ///< From 0. Absent for all links, or all commits.
  std::optional<std::size_t> peer;  ///< Absent for all of the node's links.
  double share = 1;
  Delay delay;
  std::string label;

  bool lasts_at(ArrivalTime now) const { return at <= now && now < end; }
};

struct ClusterScript {
  static constexpr std::size_t max_nodes = 16;

  std::size_t nodes = 0;  ///< At the start. With none, the scenario is about one process.
  std::size_t tasks = 4;
  Duration session_timeout = std::chrono::seconds{10};
  std::vector<ClusterStep> steps;  ///< In clock order.
};

}  // namespace tidegate
