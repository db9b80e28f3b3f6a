#pragma once

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

/// Makes the topic unless it exists, and returns how many partitions it has. A new topic has three replicas
/// if there are as many brokers. The client must be a reader, since a producer that asks about a topic gets
/// it made with the brokers' defaults.
std::int32_t make_topic(KafkaClient& client, const std::string& topic, std::int32_t partitions,
                        const Settings& config);

/// The setting by which a topic with this config deletes records, as `NAME=VALUE`; empty if there is none.
std::string retention_limit(const Settings& config);

}  // namespace tidegate::kafka
