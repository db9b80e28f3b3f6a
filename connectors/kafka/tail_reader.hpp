#pragma once

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

/// Reads the newest records of topics. It creates no topic and fences no producer. Its functions wait for the
/// brokers, and throw a Failure or a RetriableError.
class TailReader {
 public:
  /// `is_open` says that the record lies at or after the last stable offset, so that it may yet be aborted.
  using Visit = std::function<void(const rd_kafka_message_t& record, bool is_open)>;

  explicit TailReader(const KafkaPlan& plan);

  KafkaClient& client() { return committed_; }
  /// Returns 0 if there is no such topic.
  std::int32_t count_partitions(const std::string& topic) { return committed_.await_partition_count(topic); }
  /// For each of the first `partitions` partitions, visits in order the committed records among the `span`
  /// offsets before the last stable offset, and then the last `span` of the offsets from there on. Returns
  /// whether it left older records unread.
  bool read(const std::string& topic, std::int32_t partitions, std::int64_t span, const Visit& visit);

 private:
  KafkaClient committed_;
  KafkaClient uncommitted_;
};

}  // namespace tidegate::kafka
