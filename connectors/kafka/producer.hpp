#pragma once

#include <array>
#include <atomic>
#include <deque>

#include "connectors/kafka/client.hpp"
#include "connectors/kafka/partition_order.hpp"
#include "connectors/kafka/record_encoder.hpp"
#include "messages/outputs.hpp"

namespace tidegate::kafka {

/// Some consecutive records of a batch.
struct RecordRange {
  const OutputBatch* records = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;

  static RecordRange all_of(const OutputBatch& records) { return {&records, 0, records.size()}; }
};

/// Sends lines to the topics of their outputs, and counts the records that are not yet acknowledged. One
/// thread sends lines at a time, and another may be in `await_cut` meanwhile. An error throws a Failure,
/// which is a RetriableError if a new producer may succeed.
class Producer {
 public:
  /// `topics` is by output number, and empty for outputs that are not topics. Waits until all the topics
  /// exist.
  Producer(const KafkaPlan& plan, const std::vector<std::string>& topics, Settings defaults,
           Settings overrides, StopRequested stop_requested);

  KafkaClient& client() { return client_; }

  /// `borrowed` text is not copied, so it must last until it is acknowledged or the producer is destroyed.
  enum class Payload { copied, borrowed };

  /// Sends a record for each line. Blocks only while librdkafka's queue is full.
  void send_records(RecordRange range, Payload text = Payload::copied, std::string_view origin_header = {});
  /// Sends the lines as borrowed text, about one batch for each partition at a time, and waits for the
  /// brokers in between. librdkafka 2.0.2 spins while a partition has both a request under way and a batch
  /// that is due.
  void send_in_batches(const std::vector<RecordRange>& parts, std::string_view origin_header);
  /// Sends one record. Any thread may call it, but not at the same time as `cut`.
  void send(rd_kafka_topic_t* topic, std::int32_t partition, const ProducerRecord& record,
            Payload value = Payload::copied);

  /// Marks the records sent so far as those that `await_cut` waits for. No thread may be sending, and the
  /// previous cut must have been awaited.
  void cut() { current_side_ = 1 - current_side_; }
  void await_cut();
  void throw_if_undelivered();

  /// Tracks the end offset of one topic's acknowledged records. Call it before anything is sent.
  void watch_end_of(const rd_kafka_topic_t* topic) { watched_ = topic; }
  /// The offset after the watched topic's last acknowledged record.
  std::int64_t watched_end() const { return watched_end_; }

  /// Checks the topics of published features for new partitions, which need watermark records too. It asks
  /// the brokers at most every two seconds.
  void refresh_partition_counts();

 private:
  struct Route {
    std::string name;
    rd_kafka_topic_t* topic = nullptr;
    std::atomic<std::int32_t> partitions = 0;
  };

  /// Waits a moment for acknowledgements. Returns false if none has come for too long.
  bool poll_acknowledgements(std::optional<Deadline>& deadline, std::uint64_t& acknowledged);
  void on_delivery(const rd_kafka_message_t& message);

  StopRequested stop_requested_;
  std::atomic<std::uint64_t> acknowledged_ = 0;
  /// The counts of records before and after the cut. `current_side_` indexes the one after.
  std::array<std::atomic<std::int64_t>, 2> unacknowledged_{};
  std::atomic<std::size_t> current_side_ = 0;
  const rd_kafka_topic_t* watched_ = nullptr;
  std::atomic<std::int64_t> watched_end_ = 0;
  std::mutex mutex_;
  ErrorCode delivery_error_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string delivery_error_text_;
  KafkaClient client_;
  std::deque<Route> routes_;
  RecordEncoder records_;
  PartitionOrder order_;
  Steady::time_point counted_at_ = Steady::now();
};

}  // namespace tidegate::kafka
