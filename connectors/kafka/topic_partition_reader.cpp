#include "connectors/kafka/topic_partition_reader.hpp"

#include <fmt/core.h>

#include "base/keys.hpp"
#include "base/time_text.hpp"
#include "connectors/kafka/origin_header.hpp"
#include "connectors/kafka/settings.hpp"

namespace tidegate::kafka {
namespace {

std::uint64_t hash_of(const rd_kafka_message_t& message) {
  const auto timestamp = static_cast<std::uint64_t>(rd_kafka_message_timestamp(&message, nullptr));
  return hash_text(value_of(message)) ^ timestamp;
}

/// Whether fetching can go on after this error. After any other, the client may have skipped records.
bool is_transient(ErrorCode code) {
  switch (code) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
      return true;
    default:
      return false;
  }
}

/// Reserves room in a chunk that is likely to fill up, so that it is not copied as it grows.
void reserve_chunk(std::size_t bytes, std::size_t record_bytes, Chunk& chunk) {
  constexpr std::size_t short_record = 64;
  const std::size_t ample = bytes + bytes / 16;
  chunk.bytes.room(ample);
  chunk.frames.reserve(ample / std::max(record_bytes, short_record));
}

TopicSchemas schemas_of(const TopicPartitionReader::Shared& shared) {
  if (shared.registry == nullptr) return {shared.schema};
  return {shared.schema, [cache = shared.registry](std::uint32_t id) { return cache->find(id); }};
}

std::string name_of(const TopicCursor& cursor) {
  return fmt::format("{}[{}]", cursor.topic, cursor.partition);
}

std::optional<EventTime> stated_time_of(const rd_kafka_message_t& tombstone) {
  rd_kafka_headers_t* headers = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  if (rd_kafka_message_headers(&tombstone, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR ||
      rd_kafka_header_get_last(headers, time_header_name, &value, &size) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return std::nullopt;
  return TimeReader({}).read({static_cast<const char*>(value), size});
}

}  // namespace

TopicPartitionReader::TopicPartitionReader(const Shared& shared, TopicCursor cursor,
                                           const OpenInfo& open_info)
    : shared_(shared),
      cursor_(std::move(cursor)),
      open_info_(open_info),
      end_(open_info.end),
      single_gaps_are_commit_markers_(cursor_.last >= 0),
      framer_({shared.source.format.value_or(Format::jsonl), name_of(cursor_), shared.record_bytes,
               shared.source, warn},
              cursor_.header, schemas_of(shared)),
      headers_(framer_.header_names().size()),
      outages_(shared.poller.outages()) {
  start();
}

TopicPartitionReader::~TopicPartitionReader() {
  stop();
}

std::string TopicPartitionReader::name() const {
  return name_of(cursor_);
}

void TopicPartitionReader::fail(const std::string& cause) const {
  throw Failure(fmt::format("source {}: {}: {}", shared_.source.name, name(), cause));
}

void TopicPartitionReader::start() {
  stop();
  // Each partition has its own queue, so that one that is not being read holds up only its own fetches.
  fetch_queue_.emplace(shared_.fetcher, shared_.event);
  is_verifying_ = cursor_.last >= 0;
  if (rd_kafka_consume_start_queue(shared_.fetcher.topic(cursor_.topic), cursor_.partition,
                                   is_verifying_ ? cursor_.last : cursor_.next, fetch_queue_->queue()) != 0) {
    fail(rd_kafka_err2str(rd_kafka_last_error()));
  }
  is_fetching_ = true;
}

void TopicPartitionReader::stop() {
  if (std::exchange(is_fetching_, false))
    rd_kafka_consume_stop(shared_.fetcher.topic(cursor_.topic), cursor_.partition);
  fetch_queue_.reset();
}

bool TopicPartitionReader::is_same_log() {
  bool same = true;
  shared_.fetcher.retry("read " + name(), [&] {
    constexpr int wait_ms = 500;
    if (Message message = is_verifying_ ? fetch_queue_->take(wait_ms) : nullptr)
      same = verify_first_message(std::move(message));
    return is_verifying_ ? RD_KAFKA_RESP_ERR__TIMED_OUT : RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  return same;
}

bool TopicPartitionReader::verify_first_message(Message message) {
  if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    // Retention may have deleted the last record that was read, and none after it.
    message.reset();
    cursor_.last = -1;
    start();
    return true;
  }
  if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    handle_event(*message);
    return true;
  }
  is_verifying_ = false;
  if (message->offset < cursor_.next) {
    return message->err == RD_KAFKA_RESP_ERR_NO_ERROR && message->offset == cursor_.last &&
           hash_of(*message) == cursor_.last_hash;
  }
  // The last record that was read is missing from the middle of the log, which only compaction explains.
  fetch_queue_->put_back(std::move(message));
  single_gaps_are_commit_markers_ = false;
  return shared_.fetcher.cleanup_policy(cursor_.topic) != CleanupPolicy::not_compacted;
}

Chunk TopicPartitionReader::read(std::size_t bytes) {
  Chunk chunk;
  if (ended()) return chunk;
  // The topic may have been re-created during an outage, so the fetch restarts and verifies the last record.
  if (const std::uint64_t outages = shared_.poller.outages(); std::exchange(outages_, outages) != outages)
    start();
  Message last;
  while (!ended() && (chunk.frames.empty() || (chunk.bytes.size() < bytes && !framer_.is_full(chunk)))) {
    Message message = fetch_queue_->take(0);
    if (!message) {
      on_empty_queue();
      break;
    }
    const bool is_record = message->err == RD_KAFKA_RESP_ERR_NO_ERROR;
    if (!is_verifying_ && !is_record) {
      handle_event(*message);
    } else if (!is_verifying_ && message->offset >= cursor_.next) {
      if (message->offset > cursor_.next) on_offset_gap(message->offset);
      advance(message->offset);
      if (ended()) break;
      if (!last && fetch_queue_->has_backlog()) reserve_chunk(bytes, message->len, chunk);
      awaits_schema_ = !append_record(*message, chunk);
      if (awaits_schema_) {
        fetch_queue_->put_back(std::move(message));
        if (end_ != endless && registry_outage() > max_outage)
          fail(fmt::format("the registry has not been reachable for {} minutes", max_outage.count()));
        break;
      }
      advance(message->offset + 1);
      last = std::move(message);
    } else if (!is_verifying_ || !verify_first_message(std::move(message))) {
      fail(
          fmt::format("the records before offset {} are no longer those that were read, so the topic was "
                      "re-created or cut back. Start again with {} to read it from its start.",
                      cursor_.next, gaps_flag));
    }
  }
  if (last) {
    cursor_.last = last->offset;
    cursor_.last_hash = hash_of(*last);
    last.reset();
  }
  if (ended()) stop();
  return chunk;
}

/// Marks the cursor if the backlog may have been compacted. A consumer cannot tell a gap that compaction left
/// from one that a commit marker or an aborted record left.
void TopicPartitionReader::on_offset_gap(std::int64_t offset) {
  if (offset >= open_info_.backlog_end || (single_gaps_are_commit_markers_ && offset == cursor_.next + 1))
    return;
  cursor_.compacted_before = open_info_.backlog_end;
}

bool TopicPartitionReader::append_record(const rd_kafka_message_t& message, Chunk& chunk) {
  const SourcePlan& source = shared_.source;
  if (message.payload == nullptr && source.changelog == Changelog::retract &&
      !std::exchange(warned_of_tombstones_, true)) {
    warn(fmt::format("{}:{}: in a `retract` source tombstones delete nothing; send a record whose `{}` is -D",
                     name(), message.offset, source.op));
  }
  Frame metadata{.position = {cursor_.base + message.offset},
                 .compacted = message.offset < cursor_.compacted_before};
  constexpr std::int64_t nanos_per_milli = 1'000'000;
  auto kind = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  const std::int64_t millis = rd_kafka_message_timestamp(&message, &kind);
  if (millis >= 0 && millis < endless / nanos_per_milli) {
    metadata.time = {millis * nanos_per_milli};
    metadata.timestamp = {metadata.time.nanos};
    if (kind == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME || source.arrival == timestamp_field) {
      metadata.appended = {metadata.time.nanos};
    }
  }
  if (message.payload == nullptr) metadata.time = stated_time_of(message).value_or(metadata.time);
  return framer_.add(view_of(message), metadata, chunk);
}

MessageView TopicPartitionReader::view_of(const rd_kafka_message_t& message) {
  MessageView view;
  if (message.payload != nullptr) view.value = value_of(message);
  if (message.key != nullptr) view.key = key_of(message);
  rd_kafka_headers_t* headers = nullptr;
  if (headers_.empty() || rd_kafka_message_headers(&message, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR)
    return view;
  for (std::size_t number = 0; number < headers_.size(); ++number) {
    const void* value = nullptr;
    std::size_t size = 0;
    rd_kafka_header_get_last(headers, framer_.header_names()[number].c_str(), &value, &size);
    headers_[number].reset();
    if (value != nullptr) headers_[number].emplace(static_cast<const char*>(value), size);
  }
  view.headers = headers_;
  return view;
}

Steady::duration TopicPartitionReader::registry_outage() const {
  return awaits_schema_ ? shared_.registry->unreachable_for() : Steady::duration::zero();
}

bool TopicPartitionReader::is_reachable() const {
  return std::max(shared_.poller.unreachable_for(), registry_outage()) == Steady::duration::zero();
}

void TopicPartitionReader::handle_event(const rd_kafka_message_t& message) {
  if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return advance(message.offset);
  if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    fail(fmt::format(
        "offset {} was next, but is out of range: records were deleted before they were read, or the "
        "topic was re-created. Start again with {} to go on from what it has.",
        cursor_.next, gaps_flag));
  }
  if (!is_transient(message.err)) fail(shared_.fetcher.without_secrets(rd_kafka_message_errstr(&message)));
}

void TopicPartitionReader::on_empty_queue() {
  if (end_ != endless && shared_.poller.unreachable_for() > max_outage) {
    fail(fmt::format("it has not been reachable for {} minutes", max_outage.count()));
  }
  if (is_verifying_ || cursor_.next >= fetched_range().second) return;
  // Commit markers and aborted records take up offsets but are never delivered, so only the client's position
  // shows that they were passed.
  const PartitionList list(rd_kafka_topic_partition_list_new(1));
  const auto* entry = rd_kafka_topic_partition_list_add(list.get(), cursor_.topic.c_str(), cursor_.partition);
  rd_kafka_position(shared_.fetcher.get(), list.get());
  advance(entry->offset);
}

std::pair<std::int64_t, std::int64_t> TopicPartitionReader::fetched_range() const {
  std::pair<std::int64_t, std::int64_t> range{-1, -1};
  rd_kafka_get_watermark_offsets(shared_.fetcher.get(), cursor_.topic.c_str(), cursor_.partition,
                                 &range.first, &range.second);
  return range;
}

std::uint64_t TopicPartitionReader::consumed() const {
  return shared_.poller.last_poll_reached(cursor_.partition, cursor_.next);
}

bool TopicPartitionReader::is_drained(bool /*last_read_was_empty*/) {
  const auto end = shared_.poller.fresh_end(cursor_.partition);
  const std::int64_t written = fetched_range().second;
  // Records of an open transaction, and those behind it, are unread too.
  return end && written >= 0 && cursor_.next >= std::max(*end, written);
}

std::string TopicPartitionReader::cursor() const {
  TopicCursor now = cursor_;
  now.trimmed = now.trimmed || fetched_range().first > now.first;
  now.header = framer_.header();
  return now.encode();
}

}  // namespace tidegate::kafka
