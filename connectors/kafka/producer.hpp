#pragma once

#include <array>
#include <atomic>
#include <deque>

#include "connectors/kafka/client.hpp"
#include "connectors/kafka/patience.hpp"
#include "connectors/kafka/record_encoder.hpp"
#include "messages/outputs.hpp"

namespace tidegate::kafka {

/// Whole lines for one output, which somebody else owns.
struct LinesView {
  std::size_t output = 0;
  std::string_view text;
};

/// Sends lines to the topics of their outputs, and keeps count of what is not yet acknowledged. One thread
/// sends at a time, and another may wait beside it. Faults are Failures, and Setbacks if a new producer may
/// do better.
class Producer {
 public:
  /// `topics` is by output number, and empty for outputs that go elsewhere. Waits until they all exist.
  Producer(const KafkaPlan& plan, const std::vector<std::string>& topics, Settings defaults,
           Settings overrides, StopRequested stop_requested);

  KafkaClient& client() { return client_; }

  /// Text that is `lent` must last until it is acknowledged, or this producer is destroyed.
  enum class Payload { copied, borrowed };

  /// Blocks only while the client's queue is full.
  void send_lines(std::size_t output, std::string_view lines, Payload text = Payload::copied,
                  std::string_view origin_header = {});
  /// Lends a batch for each partition at a time, and waits for the brokers in between. While a partition has
  /// a request under way and a batch that is due, librdkafka 2.0.2 spins.
  void send_in_batches(const std::vector<LinesView>& parts, std::string_view origin_header);
  /// Any thread may call it, but not beside `cut`.
  void send(rd_kafka_topic_t* topic, std::int32_t partition, const ProducerRecord& record,
            Payload value = Payload::copied);

  /// Marks what has been sent so far. Nobody may be sending, and the last cut must have been awaited.
  void cut() { current_side_ = 1 - current_side_; }
  void await_cut();
  void throw_if_undelivered();

  /// Keeps count of where a topic's acknowledged records end. Call it before anything is sent.
  void watch_end_of(const rd_kafka_topic_t* topic) { watched_ = topic; }
  /// The offset after the last of them.
  std::int64_t watched_end() const { return watched_end_; }

  /// Looks now and then for new partitions, which need watermark records too.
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
  std::array<std::atomic<std::int64_t>, 2> unacknowledged_{};  ///< On either side of the cut.
  std::atomic<std::size_t> current_side_ = 0;
  const rd_kafka_topic_t* watched_ = nullptr;
  std::atomic<std::int64_t> watched_end_ = 0;
  std::mutex mutex_;
  ErrorCode delivery_error_ = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string delivery_error_text_;
  KafkaClient client_;
  std::deque<Route> routes_;
  RecordEncoder records_;
  Steady::time_point counted_at_ = Steady::now();
};

}  // namespace tidegate::kafka
