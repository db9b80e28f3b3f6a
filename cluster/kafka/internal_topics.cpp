#include "cluster/kafka/internal_topics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/retry.hpp"
#include "cluster/kafka/trimming.hpp"
#include "connectors/kafka/make_topic.hpp"

namespace tidegate::cluster {
namespace {

using Metadata = kafka::Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy>;

constexpr int admin_request_ms = 3000;

/// Fetches the metadata of the brokers, and of `topic` unless it is null.
Metadata metadata_of(const kafka::KafkaClient& client, rd_kafka_topic_t* topic) {
  const rd_kafka_metadata_t* reply = nullptr;
  client.retry("ask the brokers about the cluster's topics",
               [&] { return rd_kafka_metadata(client.get(), 0, topic, &reply, admin_request_ms); });
  return Metadata(reply);
}

void require_partitions(const std::string& topic, std::int32_t partitions, std::size_t tasks) {
  if (std::cmp_equal(partitions, tasks)) return;
  throw Failure(fmt::format(
      "the topic `{}` has {} partitions, but the cluster has {} tasks, and needs one for each. For a new "
      "cluster, pass --tasks {} or choose another name.",
      topic, partitions, tasks, partitions));
}

}  // namespace

std::int32_t InternalTopics::partitions_of(const std::string& topic) const {
  std::int32_t count = 0;
  reader_.retry(fmt::format("find the topic `{}`", topic), [&] {
    const kafka::ErrorCode code = reader_.count_partitions(topic, count);
    return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ? RD_KAFKA_RESP_ERR_NO_ERROR : code;
  });
  return count;
}

bool InternalTopics::hold_state() const {
  const std::int32_t partitions = partitions_of(names_.changes_topic);
  if (partitions == 0) return false;
  std::vector<std::int64_t> ends;
  reader_.retry(fmt::format("list the offsets of the topic `{}`", names_.changes_topic), [&] {
    return reader_.list_offsets(names_.changes_topic, partitions, RD_KAFKA_OFFSET_END, ends);
  });
  return std::ranges::any_of(ends, [](std::int64_t end) { return end > 0; });
}

void InternalTopics::check_settings(std::size_t tasks) const {
  for (const std::string* topic :
       {&names_.nodes_topic, &names_.tasks_topic, &names_.inbox_topic, &names_.changes_topic}) {
    const std::int32_t partitions = partitions_of(*topic);
    if (partitions == 0) continue;
    if (topic != &names_.nodes_topic) require_partitions(*topic, partitions, tasks);
    if (topic != &names_.tasks_topic) check_retention(*topic);
  }
}

void InternalTopics::check_retention(const std::string& topic) const {
  std::optional<kafka::Settings> config;
  // A broker may not have heard yet of a topic that another node has just made.
  constexpr std::chrono::milliseconds pause{200};
  int attempts_left = 5;
  retry(Deadline(forever), Backoff(pause, pause), [&] {
    config = reader_.topic_config(topic);
    return config || --attempts_left == 0;
  });
  if (!config) {
    throw Failure(
        fmt::format("cannot read the settings of the topic `{}`, so it is unknown whether it keeps its "
                    "records. Give this client the right DescribeConfigs on it.",
                    topic));
  }
  const bool is_metadata = topic == names_.nodes_topic;
  std::string fault = kafka::retention_limit(*config);
  const std::string& policy = (*config)["cleanup.policy"];
  // Compaction would drop pieces, since different entries use the same keys. Nor do the brokers trim a
  // compacted topic.
  if (!is_metadata && policy.find("compact") != std::string::npos) fault = "cleanup.policy=" + policy;
  if (fault.empty()) return;
  throw Failure(fmt::format(
      "the topic `{}` has {}, so the brokers would delete {}. If the topic is this cluster's, run:\n"
      "  kafka-configs.sh --bootstrap-server BROKER --alter --topic {} --add-config {}\n"
      "If it is another job's, give the cluster another name.",
      topic, fault, is_metadata ? "the cluster's definition" : "a part of the cluster's state", topic,
      is_metadata ? "cleanup.policy=compact" : "cleanup.policy=delete,retention.ms=-1,retention.bytes=-1"));
}

std::size_t InternalTopics::count_brokers() const {
  return static_cast<std::size_t>(metadata_of(reader_, reader_.topic(names_.nodes_topic))->broker_cnt);
}

std::vector<std::string> InternalTopics::find_unreplicated() const {
  std::vector<std::string> found;
  for (const std::string* topic : {&names_.nodes_topic, &names_.inbox_topic, &names_.changes_topic}) {
    const Metadata reply = metadata_of(reader_, reader_.topic(*topic));
    if (reply->broker_cnt < 2 || reply->topic_cnt != 1) continue;
    const std::span partitions(reply->topics->partitions,
                               static_cast<std::size_t>(reply->topics->partition_cnt));
    if (std::ranges::none_of(partitions, [](const auto& one) { return one.replica_cnt == 1; })) continue;
    found.push_back(
        fmt::format("the topic `{}` has one replica, though there are {} brokers, so the loss of one disk "
                    "would lose the cluster's state. Add replicas with kafka-reassign-partitions.sh",
                    *topic, reply->broker_cnt));
  }
  return found;
}

std::string InternalTopics::find_trim_error() const {
  for (const std::string* topic : {&names_.inbox_topic, &names_.changes_topic}) {
    if (partitions_of(*topic) == 0) continue;
    const kafka::Queue replies(rd_kafka_queue_new(reader_.get()));
    request_trim(reader_, 0, {{*topic, 0}}, replies.get());
    const kafka::Event reply(rd_kafka_queue_poll(replies.get(), admin_request_ms));
    // Other errors may be temporary. If one lasts, the tasks warn of it when they trim.
    if (const TrimError fault = reply ? trim_error_in(*reply) : TrimError{}; kafka::is_permanent(fault.code))
      return fault.text;
  }
  return {};
}

void InternalTopics::create_metadata_topic() const {
  kafka::make_topic(reader_, names_.nodes_topic, 1, {{"cleanup.policy", "compact"}});
}

void InternalTopics::create_task_topics(std::size_t tasks) const {
  // Tasks trim their own logs, and the brokers then free whole segments.
  kafka::Settings config{{"cleanup.policy", "delete"},
                         {"retention.ms", "-1"},
                         {"retention.bytes", "-1"},
                         {"segment.bytes", "67108864"}};
  if (const auto limit = plan_.settings.find("message.max.bytes"); limit != plan_.settings.end())
    config["max.message.bytes"] =
        std::to_string(std::max(2 * std::stoul(limit->second, nullptr, 0), 1UL << 20U));
  for (const std::string* topic : {&names_.tasks_topic, &names_.inbox_topic, &names_.changes_topic})
    require_partitions(*topic, kafka::make_topic(reader_, *topic, static_cast<std::int32_t>(tasks), config),
                       tasks);
}

}  // namespace tidegate::cluster
