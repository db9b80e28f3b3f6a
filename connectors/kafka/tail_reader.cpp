#include "connectors/kafka/tail_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tidegate::kafka {
namespace {

using OffsetList = std::vector<std::int64_t>;

KafkaClient::Config tail_consumer_config(const char* isolation) {
  KafkaClient::Config config = consumer_config();
  config.overrides["fetch.wait.max.ms"] = "10";
  config.overrides["isolation.level"] = isolation;
  return config;
}

/// Visits the records from `from` to before `end`.
void read_range(KafkaClient& client, const std::string& topic, std::int32_t partition, std::int64_t from,
                std::int64_t end, const std::function<void(const rd_kafka_message_t&)>& visit) {
  constexpr int reply_ms = 3000;
  if (from >= end) return;
  if (rd_kafka_consume_start(client.topic(topic), partition, from) != 0) {
    throw RetriableError(
        fmt::format("cannot read the topic `{}`: {}", topic, rd_kafka_err2str(rd_kafka_last_error())));
  }
  const auto stop = [partition](rd_kafka_topic_t* started) { rd_kafka_consume_stop(started, partition); };
  const std::unique_ptr<rd_kafka_topic_t, decltype(stop)> consuming(client.topic(topic), stop);
  client.retry(fmt::format("read the topic `{}`", topic), [&] {
    while (const Message message{rd_kafka_consume(consuming.get(), partition, reply_ms)}) {
      const bool is_record = message->err == RD_KAFKA_RESP_ERR_NO_ERROR;
      if (!is_record && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) return message->err;
      if (message->offset >= end) return RD_KAFKA_RESP_ERR_NO_ERROR;
      if (is_record) visit(*message);
    }
    return RD_KAFKA_RESP_ERR__TIMED_OUT;
  });
}

}  // namespace

TailReader::TailReader(const KafkaPlan& plan)
    : committed_(plan, tail_consumer_config("read_committed")),
      uncommitted_(plan, tail_consumer_config("read_uncommitted")) {}

bool TailReader::read(const std::string& topic, std::int32_t partitions, std::int64_t span,
                      const Visit& visit) {
  for (KafkaClient* client : {&committed_, &uncommitted_}) client->await_topic(topic);
  const OffsetList starts = committed_.await_offsets(topic, partitions, RD_KAFKA_OFFSET_BEGINNING);
  const OffsetList stable = committed_.await_offsets(topic, partitions, RD_KAFKA_OFFSET_END);
  const OffsetList ends = uncommitted_.await_offsets(topic, partitions, RD_KAFKA_OFFSET_END);
  bool has_older = false;
  for (std::size_t number = 0; number < starts.size(); ++number) {
    const auto read_last = [&](KafkaClient& client, std::int64_t first, std::int64_t end, bool is_open) {
      has_older = has_older || end - first > span;
      read_range(client, topic, static_cast<std::int32_t>(number), std::max(first, end - span), end,
                 [&](const rd_kafka_message_t& record) { visit(record, is_open); });
    };
    read_last(committed_, starts[number], stable[number], false);
    read_last(uncommitted_, std::max(starts[number], stable[number]), ends[number], true);
  }
  return has_older;
}

}  // namespace tidegate::kafka
