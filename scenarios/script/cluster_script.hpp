#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/script/inputs.hpp"

namespace tidegate {

/// Something that happens to a cluster. The kinds before `freeze` happen to a node at an instant; the others
/// last until `end`.
struct ClusterStep {
  enum class Kind : std::uint8_t { start, stop, crash, wipe, freeze, cut, delay, lose, repeat, bad_commits };

  Kind kind = Kind::start;
  ArrivalTime at;
  ArrivalTime end;
  std::optional<std::size_t> node;  ///< Counted from 0. Absent for all links, or all commits.
  std::optional<std::size_t> peer;  ///< Absent for all of the node's links.
  double share = 1;
  Delay delay;
  std::string label;

  bool lasts_at(ArrivalTime now) const { return at <= now && now < end; }
};

struct ClusterScript {
  static constexpr std::size_t max_nodes = 16;

  std::size_t nodes = 0;  ///< The number at the start. With 0, the scenario runs a single process.
  std::size_t tasks = 4;
  Duration session_timeout = std::chrono::seconds{10};
  std::vector<ClusterStep> steps;  ///< In clock order.
};

}  // namespace tidegate
