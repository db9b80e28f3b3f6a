#pragma once

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

/// Reads the newest records of topics. It makes no topic and fences nobody. Its functions wait for the
/// brokers, and throw a Failure or a RetriableError.
class TailReader {
 public:
  /// `is_open` says that the record lies at or after the start of a transaction that has not ended.
  using Visit = std::function<void(const rd_kafka_message_t& record, bool is_open)>;

  explicit TailReader(const KafkaPlan& plan);

  KafkaClient& client() { return committed_; }
  /// 0 if there is no such topic.
  std::int32_t count_partitions(const std::string& topic) { return committed_.await_partition_count(topic); }
  /// Visits what is committed among the last `span` offsets of the first `partitions`, and then as many that
  /// are open. Each partition's come in order. Returns whether older ones are left.
  bool read(const std::string& topic, std::int32_t partitions, std::int64_t span, const Visit& visit);

 private:
  KafkaClient committed_;
  KafkaClient uncommitted_;
};

}  // namespace tidegate::kafka
