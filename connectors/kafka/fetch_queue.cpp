#include "connectors/kafka/fetch_queue.hpp"

#include <algorithm>
#include <cstdint>

namespace tidegate::kafka {

FetchQueue::FetchQueue(const KafkaClient& fetcher, int event) : queue_(rd_kafka_queue_new(fetcher.get())) {
  const std::uint64_t signal = 1;
  rd_kafka_queue_io_event_enable(queue_.get(), event, &signal, sizeof signal);
}

FetchQueue::~FetchQueue() {
  while (next_ < count_) rd_kafka_message_destroy(messages_[next_++]);
}

void FetchQueue::refill(int milliseconds) {
  // A call that waits asks for one message, since librdkafka would wait for the batch to fill.
  const std::size_t wanted = milliseconds > 0 ? 1 : messages_.size();
  const ssize_t taken = rd_kafka_consume_batch_queue(queue_.get(), milliseconds, messages_.data(), wanted);
  next_ = 0;
  count_ = static_cast<std::size_t>(std::max<ssize_t>(taken, 0));
}

}  // namespace tidegate::kafka
