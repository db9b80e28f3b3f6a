#pragma once

#include <string>

#include "plan/plan.hpp"

namespace tidegate::cluster {

/// The names of a cluster's topics, consumer group and transactional ids.
struct KafkaNames {
  /// Throws a UsageError if `name` cannot start the name of a topic.
  KafkaNames(const std::string& name, const KafkaPlan& kafka);

  std::string transactional_id(std::size_t task) const { return producer_prefix + std::to_string(task); }

  std::string cluster;
  std::string nodes_topic;  ///< Compacted. It holds the definition, applied pipelines and announcements.
  std::string tasks_topic;  ///< Always empty. The group assigns its partitions, one for each task.
  std::string inbox_topic;  ///< Shuffle batches, in a partition for each receiving task.
  /// Changes of state, in a partition for each task.
  std::string changes_topic;
  std::string group;
  std::string producer_prefix;
};

}  // namespace tidegate::cluster
