#include "connectors/kafka/producer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "connectors/kafka/origin_header.hpp"

namespace tidegate::kafka {
namespace {

constexpr int poll_ms = 5;

std::string describe(ErrorCode code, const rd_kafka_topic_t* topic, std::string_view value) {
  const std::string start = fmt::format("cannot write to the topic `{}`", rd_kafka_topic_name(topic));
  if (code != RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE && code != RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE) {
    return fmt::format("{}: {}", start, rd_kafka_err2str(code));
  }
  return fmt::format(
      "{}: a record of {} bytes, or the batch that it is in, is too large: {:.100}... Raise "
      "`message.max.bytes` in [kafka] and the topic's `max.message.bytes`, keeping the first at or below the "
      "second.",
      start, value.size(), value);
}

[[noreturn]] void raise(ErrorCode code, const std::string& text) {
  if (is_permanent(code)) throw Failure(text);
  throw RetriableError(text);
}

KafkaClient::Config producer_config(Settings defaults, Settings overrides,
                                    std::function<void(const rd_kafka_message_t&)> report) {
  // This is the Java client's partitioner, so that other jobs find a key where they would have put it.
  defaults.insert({{"partitioner", "murmur2_random"}, {"queue.buffering.max.kbytes", "65536"}});
  overrides.emplace("enable.idempotence", "true");
  return {RD_KAFKA_PRODUCER, std::move(defaults), std::move(overrides), std::move(report)};
}

}  // namespace

Producer::Producer(const KafkaPlan& plan, const std::vector<std::string>& topics, Settings defaults,
                   Settings overrides, StopRequested stop_requested)
    : stop_requested_(std::move(stop_requested)),
      client_(plan, producer_config(std::move(defaults), std::move(overrides),
                                    [this](const rd_kafka_message_t& message) { on_delivery(message); })) {
  for (const std::string& name : topics) {
    Route& route = routes_.emplace_back();
    if (name.empty()) continue;
    route.name = name;
    route.topic = client_.topic(name);
    route.partitions = client_.await_topic(name);
  }
}

void Producer::send_records(RecordRange range, Payload text, std::string_view origin_header) {
  const OutputBatch& records = *range.records;
  const Route& route = routes_[records.output];
  const std::int32_t partitions = route.partitions;
  const std::int64_t now_ms = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now())
                                  .time_since_epoch()
                                  .count();
  const auto send_line = [&](std::size_t number) {
    ProducerRecord record = records_.encode(records, number);
    record.origin_header = origin_header;
    record.timestamp_ms = now_ms;
    // A value that the encoder rewrote lies in the encoder's buffer, so it must be copied.
    const Payload value = record.value.data() == records.line(number).data() ? text : Payload::copied;
    if (!record.to_every_partition) return send(route.topic, RD_KAFKA_PARTITION_UA, record, value);
    for (std::int32_t partition = 0; partition < partitions; ++partition)
      send(route.topic, partition, record, value);
  };
  // In other outputs, such as those with watermarks, the order of different keys matters too.
  if (records.output == output::decisions && std::cmp_greater(range.end - range.begin, partitions)) {
    const auto key_of = [&](std::size_t at) { return records_.encode(records, range.begin + at).key; };
    for (const std::size_t at : order_.sort(range.end - range.begin, partitions, key_of))
      send_line(range.begin + at);
  } else {
    for (std::size_t number = range.begin; number < range.end; ++number) send_line(number);
  }
  rd_kafka_poll(client_.get(), 0);
  throw_if_undelivered();
}

void Producer::send_in_batches(const std::vector<RecordRange>& parts, std::string_view origin_header) {
  // This stays below a batch's megabyte, since keys do not spread evenly over partitions.
  constexpr std::size_t partition_bytes = std::size_t{768} << 10U;
  constexpr std::int32_t most_partitions = 16;
  constexpr int flush_ms = 1000;
  std::size_t room = partition_bytes;
  bool brokers_answer = true;
  for (const RecordRange& part : parts) {
    const auto partitions = static_cast<std::size_t>(
        std::min<std::int32_t>(routes_[part.records->output].partitions, most_partitions));
    for (std::size_t begin = part.begin, end = begin; begin < part.end; begin = end) {
      std::size_t size = 0;
      for (; end < part.end && size <= room * partitions; ++end) size += part.records->line(end).size() + 1;
      send_records({part.records, begin, end}, Payload::borrowed, origin_header);
      room -= std::min(room, size / partitions);
      if (room > 0) continue;
      room = partition_bytes;
      brokers_answer =
          brokers_answer && rd_kafka_flush(client_.get(), flush_ms) == RD_KAFKA_RESP_ERR_NO_ERROR;
    }
  }
}

void Producer::send(rd_kafka_topic_t* topic, std::int32_t partition, const ProducerRecord& record,
                    Payload value) {
  const int flags = value == Payload::copied ? RD_KAFKA_MSG_F_COPY : 0;
  std::atomic<std::int64_t>& count = unacknowledged_[current_side_];
  ++count;
  const auto produce = [&](auto... header) {
    return rd_kafka_producev(client_.get(), RD_KAFKA_VTYPE_RKT, topic, RD_KAFKA_VTYPE_PARTITION, partition,
                             RD_KAFKA_VTYPE_MSGFLAGS, flags, RD_KAFKA_VTYPE_KEY, record.key.data(),
                             record.key.size(), RD_KAFKA_VTYPE_VALUE, record.value.data(),
                             record.value.size(), RD_KAFKA_VTYPE_OPAQUE, &count, RD_KAFKA_VTYPE_TIMESTAMP,
                             record.timestamp_ms, header..., RD_KAFKA_VTYPE_END);
  };
  const auto with_origin = [&](auto... header) {
    if (record.origin_header.empty()) return produce(header...);
    return produce(RD_KAFKA_VTYPE_HEADER, origin_header_name, record.origin_header.data(),
                   std::ssize(record.origin_header), header...);
  };
  const std::string_view time = record.time_header;
  std::optional<Deadline> deadline;
  std::uint64_t acknowledged = 0;
  while (const ErrorCode code = time.empty() ? with_origin()
                                             : with_origin(RD_KAFKA_VTYPE_HEADER, time_header_name,
                                                           time.data(), std::ssize(time))) {
    if (poll_acknowledgements(deadline, acknowledged) && code == RD_KAFKA_RESP_ERR__QUEUE_FULL) continue;
    --count;
    throw_if_undelivered();
    raise(code, describe(code, topic, record.value));
  }
}

bool Producer::poll_acknowledgements(std::optional<Deadline>& deadline, std::uint64_t& acknowledged) {
  rd_kafka_poll(client_.get(), poll_ms);
  // Each acknowledgement renews the deadline, since under a quota a full queue can take longer than
  // `max_outage` to drain. After a request to stop, it is no longer renewed.
  const std::uint64_t before = std::exchange(acknowledged, acknowledged_);
  if (!deadline || (acknowledged != before && !stop_requested_()))
    deadline.emplace(max_outage, stop_requested_);
  return !deadline->has_passed();
}

void Producer::on_delivery(const rd_kafka_message_t& message) {
  if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR) {
    const std::scoped_lock lock(mutex_);
    if (delivery_error_ == RD_KAFKA_RESP_ERR_NO_ERROR ||
        (is_permanent(message.err) && !is_permanent(delivery_error_))) {
      delivery_error_ = message.err;
      delivery_error_text_ = describe(message.err, message.rkt, value_of(message));
    }
  } else {
    ++acknowledged_;
    if (message.rkt == watched_) watched_end_ = message.offset + 1;
  }
  --*static_cast<std::atomic<std::int64_t>*>(message._private);
}

void Producer::throw_if_undelivered() {
  const std::scoped_lock lock(mutex_);
  if (delivery_error_ != RD_KAFKA_RESP_ERR_NO_ERROR) raise(delivery_error_, delivery_error_text_);
}

void Producer::await_cut() {
  const std::atomic<std::int64_t>& count = unacknowledged_[1 - current_side_];
  std::optional<Deadline> deadline;
  for (std::uint64_t acknowledged = 0; count > 0;) {
    throw_if_undelivered();
    if (poll_acknowledgements(deadline, acknowledged) || count == 0) continue;
    throw Failure(fmt::format("gave up waiting for the brokers to acknowledge {} records", count.load()));
  }
  throw_if_undelivered();
}

void Producer::refresh_partition_counts() {
  constexpr std::chrono::seconds interval{2};
  if (Steady::now() < counted_at_ + interval) return;
  for (std::size_t output = output::first_feature; output < routes_.size(); ++output) {
    Route& route = routes_[output];
    std::int32_t count = route.partitions;
    if (route.topic != nullptr) client_.count_partitions(route.name, count);
    route.partitions = count;
  }
  counted_at_ = Steady::now();
}

}  // namespace tidegate::kafka
