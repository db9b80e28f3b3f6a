#pragma once

#include <array>

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

/// The messages fetched for one partition. They are taken from librdkafka in batches, since each call reads
/// the clock twice. One thread uses the queue. librdkafka 2.0.2 loses messages of a batch at a seek or a
/// pause, so a partition that restarts must make a new FetchQueue.
class FetchQueue {
 public:
  /// `event` is an eventfd, signalled when a message arrives after `take` has found none.
  FetchQueue(const KafkaClient& fetcher, int event);
  FetchQueue(const FetchQueue&) = delete;
  FetchQueue& operator=(const FetchQueue&) = delete;
  ~FetchQueue();

  rd_kafka_queue_t* queue() const { return queue_.get(); }

  /// Returns null if no message comes in time. Only after a null does the client's position match the
  /// messages taken.
  Message take(int milliseconds) {
    if (next_ == count_) refill(milliseconds);
    return Message(next_ < count_ ? messages_[next_++] : nullptr);
  }
  /// Undoes the last `take`.
  void put_back(Message message) { messages_[--next_] = message.release(); }
  /// Whether the last batch was full, so that more messages are likely to be waiting.
  bool has_backlog() const { return count_ == messages_.size(); }

 private:
  void refill(int milliseconds);

  Queue queue_;
  std::array<rd_kafka_message_t*, 128> messages_{};  ///< The queue owns those from `next_` to `count_`.
  std::size_t next_ = 0;
  std::size_t count_ = 0;
};

}  // namespace tidegate::kafka
