#include "connectors/kafka/make_topic.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tidegate::kafka {
namespace {

constexpr int admin_ms = 3000;
constexpr int brokers_default = -1;

/// Brokers default to one replica, however many of them there are.
int choose_replication_factor(KafkaClient& client, const std::string& topic) {
  const rd_kafka_metadata_t* reply = nullptr;
  if (rd_kafka_metadata(client.get(), 0, client.topic(topic), &reply, admin_ms) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return brokers_default;
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> owned(reply);
  return reply->broker_cnt > 1 ? std::min(reply->broker_cnt, 3) : brokers_default;
}

ErrorCode create(const KafkaClient& client, const std::string& topic, std::int32_t partitions, int replicas,
                 const Settings& config) {
  std::array<char, 256> fault{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> wanted(
      rd_kafka_NewTopic_new(topic.c_str(), partitions, replicas, fault.data(), fault.size()));
  for (const auto& [name, value] : config)
    rd_kafka_NewTopic_set_config(wanted.get(), name.c_str(), value.c_str());
  const Queue replies(rd_kafka_queue_new(client.get()));
  rd_kafka_NewTopic_t* list = wanted.get();
  rd_kafka_CreateTopics(client.get(), &list, 1, nullptr, replies.get());
  const Event reply(rd_kafka_queue_poll(replies.get(), admin_ms));
  if (!reply) return RD_KAFKA_RESP_ERR__TIMED_OUT;
  if (const ErrorCode code = rd_kafka_event_error(reply.get())) return code;
  std::size_t count = 0;
  const auto** results =
      rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(reply.get()), &count);
  const ErrorCode code = count == 1 ? rd_kafka_topic_result_error(*results) : RD_KAFKA_RESP_ERR__BAD_MSG;
  return code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
}

}  // namespace

std::int32_t make_topic(KafkaClient& client, const std::string& topic, std::int32_t partitions,
                        const Settings& config) {
  std::string what =
      fmt::format("make the topic `{}`, with {} partition{}", topic, partitions, partitions == 1 ? "" : "s");
  for (const auto& [name, value] : config) what += fmt::format(", {}={}", name, value);
  client.retry(what, [&] {
    std::int32_t count = 0;
    ErrorCode code = client.count_partitions(topic, count);
    if (code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return code;
    code = create(client, topic, partitions, choose_replication_factor(client, topic), config);
    // A managed service may allow only its own replication factor.
    const bool is_refused =
        code == RD_KAFKA_RESP_ERR_POLICY_VIOLATION || code == RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR;
    return is_refused ? create(client, topic, partitions, brokers_default, config) : code;
  });
  return client.await_topic(topic);
}

std::string retention_limit(const Settings& config) {
  const auto policy = config.find("cleanup.policy");
  if (policy == config.end() || policy->second.find("delete") == std::string::npos) return {};
  for (const char* name : {"retention.ms", "retention.bytes"}) {
    const auto limit = config.find(name);
    if (limit != config.end() && !limit->second.starts_with('-'))
      return fmt::format("{}={}", name, limit->second);
  }
  return {};
}

}  // namespace tidegate::kafka
