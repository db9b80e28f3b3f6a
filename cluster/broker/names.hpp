#pragma once

#include <string>

#include "plan/plan.hpp"

namespace tidegate::cluster {

/// What a cluster is called at the brokers.
struct Names {
  /// Throws a UsageError if `name` cannot start the name of a topic.
  Names(const std::string& name, const KafkaPlan& kafka);

  std::string transactional_id(std::size_t task) const { return producer_prefix + std::to_string(task); }

  std::string cluster;
  std::string nodes;  ///< Compacted: the definition, and who runs what.
  std::string tasks;  ///< Empty: its partitions are what the group deals out.
  std::string inbox;  ///< With `changes`, a partition for each task.
  std::string changes;
  std::string group;
  std::string producer_prefix;
};

}  // namespace tidegate::cluster
