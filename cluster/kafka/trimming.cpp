#include "cluster/kafka/trimming.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace tidegate::cluster {

void request_trim(const kafka::KafkaClient& client, std::size_t partition,
                  const std::map<std::string, std::int64_t>& offsets, rd_kafka_queue_t* replies) {
  const kafka::PartitionList list(rd_kafka_topic_partition_list_new(2));
  for (const auto& [topic, offset] : offsets) {
    // A negative offset would mean the end.
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), static_cast<std::int32_t>(partition))
        ->offset = std::max<std::int64_t>(offset, 0);
  }
  const kafka::Owned<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> request(
      rd_kafka_DeleteRecords_new(list.get()));
  rd_kafka_DeleteRecords_t* requests = request.get();
  rd_kafka_DeleteRecords(client.get(), &requests, 1, nullptr, replies);
}

TrimError trim_error_in(rd_kafka_event_t& reply) {
  if (const kafka::ErrorCode code = rd_kafka_event_error(&reply))
    return {code, fmt::format("cannot trim the cluster's topics: {}", rd_kafka_err2str(code))};
  const auto* list = rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(&reply));
  for (const auto& partition : std::span(list->elems, static_cast<std::size_t>(list->cnt))) {
    if (partition.err == RD_KAFKA_RESP_ERR_NO_ERROR) continue;
    const char* remedy = "";
    if (partition.err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
      remedy = ". Give this client the right Delete on it";
    if (partition.err == RD_KAFKA_RESP_ERR_POLICY_VIOLATION)
      remedy = ". Set its cleanup.policy=delete at once, since compaction destroys the cluster's state";
    return {partition.err,
            fmt::format("cannot delete records to trim the topic `{}`, which grows without limit: {}{}",
                        partition.topic, rd_kafka_err2str(partition.err), remedy)};
  }
  return {};
}

}  // namespace tidegate::cluster
