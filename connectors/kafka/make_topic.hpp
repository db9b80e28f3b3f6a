#pragma once

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

/// Creates the topic unless it exists, and returns its number of partitions. A new topic has a replica for
/// each broker, up to three. `client` must be a consumer, since a producer's metadata request auto-creates
/// the topic with the brokers' defaults.
std::int32_t make_topic(KafkaClient& client, const std::string& topic, std::int32_t partitions,
                        const Settings& config);

/// The setting by which a topic with this config deletes records, as `NAME=VALUE`; empty if there is none.
std::string retention_limit(const Settings& config);

}  // namespace tidegate::kafka
