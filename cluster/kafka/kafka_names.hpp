#pragma once

#include <string>

#include "plan/plan.hpp"

namespace tidegate::cluster {

/// What a cluster is called at the brokers.
struct KafkaNames {
  /// Throws a UsageError if `name` cannot start the name of a topic.
  KafkaNames(const std::string& name, const KafkaPlan& kafka);

  std::string transactional_id(std::size_t task) const { return producer_prefix + std::to_string(task); }

  std::string cluster;
  std::string nodes_topic;  ///< Compacted: the definition, and who runs what.
  std::string tasks_topic;  ///< Empty: its partitions are what the group deals out.
  std::string inbox_topic;  ///< With `changes`, a partition for each task.
  std::string changes_topic;
  std::string group;
  std::string producer_prefix;
};

}  // namespace tidegate::cluster
