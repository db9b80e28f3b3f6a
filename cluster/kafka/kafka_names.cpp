#include "cluster/kafka/kafka_names.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "connectors/kafka/settings.hpp"

namespace tidegate::cluster {

KafkaNames::KafkaNames(const std::string& name, const KafkaPlan& kafka)
    : cluster(name),
      nodes_topic(name + "-nodes"),
      tasks_topic(name + "-tasks"),
      inbox_topic(name + "-inbox"),
      changes_topic(name + "-changes"),
      group(name),
      producer_prefix(name + "-task-") {
  if (name.empty() || !kafka::is_topic_name(changes_topic)) {
    throw UsageError(fmt::format(
        "--cluster: {} cannot start the name of a topic; use up to 241 letters, digits, `.`, `_` and `-`",
        json_string(name)));
  }
  const auto& settings = kafka.settings;
  if (const auto given = settings.find("group.id"); given != settings.end()) group = given->second;
  if (const auto given = settings.find("transactional.id"); given != settings.end())
    producer_prefix = fmt::format("{}-{}", given->second, producer_prefix);
}

}  // namespace tidegate::cluster
