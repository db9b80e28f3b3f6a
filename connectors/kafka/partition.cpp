#include "connectors/kafka/partition.hpp"

#include <fmt/core.h>

#include "base/keys.hpp"
#include "connectors/kafka/settings.hpp"

namespace tidegate::kafka {
namespace {

std::uint64_t hash_of(const rd_kafka_message_t& message) {
  const auto timestamp = static_cast<std::uint64_t>(rd_kafka_message_timestamp(&message, nullptr));
  return hash_text(value_of(message)) ^ timestamp;
}

/// After any other error the client may have passed over records.
bool is_passing(Code code) {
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

/// Spares a chunk that is likely to fill up the copies of growing.
void make_room(std::size_t bytes, std::size_t record_bytes, Chunk& chunk) {
  constexpr std::size_t short_record = 64;
  const std::size_t ample = bytes + bytes / 16;
  chunk.bytes.room(ample);
  chunk.frames.reserve(ample / std::max(record_bytes, short_record));
}

std::string name_of(const Cursor& cursor) {
  return fmt::format("{}[{}]", cursor.topic, cursor.partition);
}

}  // namespace

Partition::Partition(const Topic& topic, Cursor cursor, const Opening& opening)
    : topic_(topic),
      cursor_(std::move(cursor)),
      opening_(opening),
      end_(opening.end),
      trusts_single_holes_(cursor_.last >= 0),
      framer_({topic.source.format.value_or(Format::jsonl), name_of(cursor_), topic.record_bytes,
               topic.source, warn},
              cursor_.header),
      outages_(topic.watch.outages()) {
  start();
}

Partition::~Partition() {
  stop();
}

std::string Partition::name() const {
  return name_of(cursor_);
}

void Partition::fail(const std::string& cause) const {
  throw Failure(fmt::format("source {}: {}: {}", topic_.source.name, name(), cause));
}

void Partition::start() {
  stop();
  // A queue for each partition, so that one that is not read holds up only its own fetches.
  inbox_.emplace(topic_.fetcher, topic_.event);
  checking_ = cursor_.last >= 0;
  if (rd_kafka_consume_start_queue(topic_.fetcher.topic(cursor_.topic), cursor_.partition,
                                   checking_ ? cursor_.last : cursor_.next, inbox_->queue()) != 0) {
    fail(rd_kafka_err2str(rd_kafka_last_error()));
  }
  fetching_ = true;
}

void Partition::stop() {
  if (std::exchange(fetching_, false))
    rd_kafka_consume_stop(topic_.fetcher.topic(cursor_.topic), cursor_.partition);
  inbox_.reset();
}

bool Partition::is_same_log() {
  bool same = true;
  topic_.fetcher.insist("read " + name(), [&] {
    constexpr int wait_ms = 500;
    if (Message message = checking_ ? inbox_->take(wait_ms) : nullptr) same = check(std::move(message));
    return checking_ ? RD_KAFKA_RESP_ERR__TIMED_OUT : RD_KAFKA_RESP_ERR_NO_ERROR;
  });
  return same;
}

bool Partition::check(Message message) {
  if (message->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    // The last record may have aged out with none missed after it.
    message.reset();
    cursor_.last = -1;
    start();
    return true;
  }
  if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR && message->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
    take_event(*message);
    return true;
  }
  checking_ = false;
  if (message->offset < cursor_.next) {
    return message->err == RD_KAFKA_RESP_ERR_NO_ERROR && message->offset == cursor_.last &&
           hash_of(*message) == cursor_.last_hash;
  }
  // Only compaction takes a record out of the middle of a log.
  inbox_->put_back(std::move(message));
  trusts_single_holes_ = false;
  return topic_.fetcher.may_be_compacted(cursor_.topic);
}

Chunk Partition::read(std::size_t bytes) {
  Chunk chunk;
  if (ended()) return chunk;
  // While it could not be reached, the topic may have been replaced.
  if (const std::uint64_t outages = topic_.watch.outages(); std::exchange(outages_, outages) != outages)
    start();
  Message last;
  while (!ended() && (chunk.frames.empty() || chunk.bytes.size() < bytes)) {
    Message message = inbox_->take(0);
    if (!message) {
      note_empty_queue();
      break;
    }
    const bool is_record = message->err == RD_KAFKA_RESP_ERR_NO_ERROR;
    if (!checking_ && !is_record) {
      take_event(*message);
    } else if (!checking_ && message->offset >= cursor_.next) {
      if (message->offset > cursor_.next) note_hole(message->offset);
      advance(message->offset + 1);
      if (message->offset >= end_) break;
      if (!last && inbox_->has_backlog()) make_room(bytes, message->len, chunk);
      take(*message, chunk);
      last = std::move(message);
    } else if (!checking_ || !check(std::move(message))) {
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

/// A consumer cannot tell a record that compaction took from a commit marker or an aborted record.
void Partition::note_hole(std::int64_t offset) {
  if (offset >= opening_.backlog_end || (trusts_single_holes_ && offset == cursor_.next + 1)) return;
  cursor_.compacted_before = opening_.backlog_end;
}

void Partition::take(const rd_kafka_message_t& message, Chunk& chunk) {
  bytes_since_empty_ += message.len;

  const SourcePlan& source = topic_.source;
  if (message.payload == nullptr && source.changelog != Changelog::append &&
      source.format != Format::debezium && !std::exchange(warned_of_tombstones_, true)) {
    warn(fmt::format("{}:{}: tombstones delete nothing; send a record whose `{}` is -D", name(),
                     message.offset, source.op));
  }
  Frame stamp{.position = {cursor_.base + message.offset},
              .compacted = message.offset < cursor_.compacted_before};
  constexpr std::int64_t nanos_per_milli = 1'000'000;
  auto kind = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
  const std::int64_t millis = rd_kafka_message_timestamp(&message, &kind);
  if (millis >= 0 && millis < endless / nanos_per_milli) {
    stamp.time = {millis * nanos_per_milli};
    stamp.timestamp = {stamp.time.nanos};
    if (kind == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME || source.arrival == timestamp_field) {
      stamp.appended = {stamp.time.nanos};
    }
  }
  framer_.add(value_of(message), stamp, chunk);
}

void Partition::take_event(const rd_kafka_message_t& message) {
  if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return advance(message.offset);
  if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
    fail(fmt::format(
        "offset {} was next, but is out of range: records were deleted before they were read, or the "
        "topic was re-created. Start again with {} to go on from what it has.",
        cursor_.next, gaps_flag));
  }
  if (!is_passing(message.err)) fail(topic_.fetcher.without_secrets(rd_kafka_message_errstr(&message)));
}

void Partition::note_empty_queue() {
  if (end_ != endless && topic_.watch.silence() > longest_outage) {
    fail(fmt::format("it has not been reachable for {} minutes", longest_outage.count()));
  }
  constexpr std::size_t plenty = std::size_t{256} << 10U;
  if (std::exchange(bytes_since_empty_, 0) > plenty) topic_.watch.rouse_fetcher(cursor_.partition);
  if (checking_ || cursor_.next >= fetched_range().second) return;
  // Commit markers and aborted records take up offsets, but are never handed out.
  const PartitionList list(rd_kafka_topic_partition_list_new(1));
  const auto* entry = rd_kafka_topic_partition_list_add(list.get(), cursor_.topic.c_str(), cursor_.partition);
  rd_kafka_position(topic_.fetcher.get(), list.get());
  advance(entry->offset);
}

std::pair<std::int64_t, std::int64_t> Partition::fetched_range() const {
  std::pair<std::int64_t, std::int64_t> range{-1, -1};
  rd_kafka_get_watermark_offsets(topic_.fetcher.get(), cursor_.topic.c_str(), cursor_.partition, &range.first,
                                 &range.second);
  return range;
}

std::uint64_t Partition::consumed() const {
  return topic_.watch.last_look_within(cursor_.partition, cursor_.next);
}

bool Partition::is_drained(bool /*dry*/) {
  const auto end = topic_.watch.fresh_end(cursor_.partition);
  const std::int64_t written = fetched_range().second;
  // Records of an open transaction, and those behind it, are unread too.
  return end && written >= 0 && cursor_.next >= std::max(*end, written);
}

std::string Partition::cursor() const {
  Cursor now = cursor_;
  now.trimmed = now.trimmed || fetched_range().first > now.first;
  now.header = framer_.header();
  return now.encode();
}

}  // namespace tidegate::kafka
