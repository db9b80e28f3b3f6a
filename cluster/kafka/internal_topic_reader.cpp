#include "cluster/kafka/internal_topic_reader.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include "base/retry.hpp"

namespace tidegate::cluster {

using namespace std::chrono_literals;
using kafka::Message;

InternalTopicReader::InternalTopicReader(kafka::KafkaClient& client, std::string topic, std::size_t partition,
                                         std::int64_t offset)
    : client_(client),
      topic_(std::move(topic)),
      partition_(static_cast<std::int32_t>(partition)),
      next_(offset),
      event_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)),
      queue_(rd_kafka_queue_new(client.get())) {
  if (!event_) throw Failure("cannot make an event descriptor: too many open files");
  const std::uint64_t signal = 1;
  rd_kafka_queue_io_event_enable(queue_.get(), event_.get(), &signal, sizeof signal);
  if (rd_kafka_consume_start_queue(client_.topic(topic_), partition_, offset, queue_.get()) != 0)
    throw RetriableError(fmt::format("cannot read {}: {}", name(), rd_kafka_err2str(rd_kafka_last_error())));
}

InternalTopicReader::~InternalTopicReader() {
  rd_kafka_consume_stop(client_.topic(topic_), partition_);
  rd_kafka_queue_io_event_enable(queue_.get(), -1, nullptr, 0);
}

std::string InternalTopicReader::name() const {
  return fmt::format("{}[{}]", topic_, partition_);
}

Message InternalTopicReader::next_record(int milliseconds) {
  for (; Message message{rd_kafka_consume_queue(queue_.get(), milliseconds)}; milliseconds = 0) {
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      next_ = std::max(next_, message->offset);
    } else if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      const std::string text = client_.without_secrets(fmt::format(
          "cannot read {} at offset {}: {}", name(), next_, rd_kafka_message_errstr(message.get())));
      if (kafka::is_permanent(message->err)) throw Failure(text);
      // Even an offset out of range is retriable: this node may have been frozen while the task's next owner
      // trimmed the topic.
      throw RetriableError(text);
    } else if (message->offset >= next_) {
      next_ = message->offset + 1;
      return message;
    }
  }
  return nullptr;
}

Message InternalTopicReader::poll() {
  if (Message message = next_record(0)) return message;
  eventfd_t signals = 0;
  // Look once more, since a record may have arrived just before the descriptor was reset.
  return ::eventfd_read(event_.get(), &signals) == 0 ? next_record(0) : nullptr;
}

void InternalTopicReader::read_to(std::int64_t end,
                                  const std::function<void(const rd_kafka_message_t&)>& visit,
                                  const std::function<bool()>& should_stop) {
  constexpr int wait_ms = 50;
  constexpr auto longest_silence = 30s;
  for (Deadline deadline(longest_silence); next_ < end;) {
    if (should_stop() || deadline.has_passed())
      throw RetriableError(fmt::format("gave up reading {} at offset {} of {}", name(), next_, end));
    if (const Message message = next_record(wait_ms)) {
      visit(*message);
      deadline = Deadline(longest_silence);
    }
  }
}

OffsetRange find_offsets(const kafka::KafkaClient& client, const std::string& topic, std::size_t partition) {
  constexpr int wait_ms = 3000;
  OffsetRange range;
  client.retry(fmt::format("list the offsets of {}[{}]", topic, partition), [&] {
    return rd_kafka_query_watermark_offsets(client.get(), topic.c_str(), static_cast<std::int32_t>(partition),
                                            &range.first, &range.end, wait_ms);
  });
  return range;
}

}  // namespace tidegate::cluster
