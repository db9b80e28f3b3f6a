#include "runtime/kafka/make_topic.hpp"

#include <fmt/core.h>

#include <array>

namespace tidegate::kafka {
namespace {

Code create(const Client& client, const std::string& topic, std::int32_t partitions, const Settings& config) {
  constexpr int brokers_default = -1;
  constexpr int wait_ms = 3000;
  std::array<char, 256> fault{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> wanted(
      rd_kafka_NewTopic_new(topic.c_str(), partitions, brokers_default, fault.data(), fault.size()));
  for (const auto& [name, value] : config)
    rd_kafka_NewTopic_set_config(wanted.get(), name.c_str(), value.c_str());
  const Queue replies(rd_kafka_queue_new(client.get()));
  rd_kafka_NewTopic_t* list = wanted.get();
  rd_kafka_CreateTopics(client.get(), &list, 1, nullptr, replies.get());
  const Event reply(rd_kafka_queue_poll(replies.get(), wait_ms));
  if (!reply) return RD_KAFKA_RESP_ERR__TIMED_OUT;
  if (const Code code = rd_kafka_event_error(reply.get())) return code;
  std::size_t count = 0;
  const auto** results =
      rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(reply.get()), &count);
  const Code code = count == 1 ? rd_kafka_topic_result_error(*results) : RD_KAFKA_RESP_ERR__BAD_MSG;
  return code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
}

}  // namespace

std::int32_t make_topic(Client& client, const std::string& topic, std::int32_t partitions,
                        const Settings& config) {
  std::string what =
      fmt::format("make the topic `{}`, with {} partition{}", topic, partitions, partitions == 1 ? "" : "s");
  for (const auto& [name, value] : config) what += fmt::format(", {}={}", name, value);
  client.insist(what, [&] {
    std::int32_t count = 0;
    const Code code = client.count_partitions(topic, count);
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? create(client, topic, partitions, config) : code;
  });
  return client.await_topic(topic);
}

}  // namespace tidegate::kafka
