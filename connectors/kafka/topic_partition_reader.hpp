#pragma once

#include <limits>
#include <optional>
#include <vector>

#include "connectors/kafka/end_offset_poller.hpp"
#include "connectors/kafka/fetch_queue.hpp"
#include "connectors/kafka/message_framer.hpp"
#include "connectors/kafka/topic_cursor.hpp"
#include "connectors/partition_reader.hpp"
#include "connectors/registry/schema_cache.hpp"

namespace tidegate::kafka {

/// Reads one partition of a topic. Its end is known only after a round trip to the brokers, so `available`
/// and `consumed` return the numbers of the EndOffsetPoller's polls, not offsets.
class TopicPartitionReader final : public PartitionReader {
 public:
  static constexpr std::int64_t endless = std::numeric_limits<std::int64_t>::max();

  /// What the readers of one source share. The source owns it, and outlives them.
  struct Shared {
    const SourcePlan& source;
    KafkaClient& fetcher;
    EndOffsetPoller& poller;
    int event = -1;  ///< An eventfd, signalled when there is more to read.
    std::size_t record_bytes = 0;
    std::shared_ptr<const MessageSchema> schema;  ///< The source's own, or null.
    registry::SchemaCache* registry = nullptr;
  };

  /// What was found when the partition was opened.
  struct OpenInfo {
    std::int64_t end = endless;  ///< Reading stops before this offset.
    LogGap gap = LogGap::none;
    /// In a compacted topic, the end offset at that time; otherwise 0. No later record can have been
    /// compacted away unread.
    std::int64_t backlog_end = 0;
    std::int64_t found_end = 0;  ///< The end offset at that time.
  };

  /// Starts to fetch.
  TopicPartitionReader(const Shared& shared, TopicCursor cursor, const OpenInfo& open_info);
  TopicPartitionReader(const TopicPartitionReader&) = delete;
  TopicPartitionReader& operator=(const TopicPartitionReader&) = delete;
  ~TopicPartitionReader() override;

  /// Waits for the broker, and returns false if the cursor's last record shows that the topic was re-created.
  /// With no record to compare, it returns true. Call it only before the first `read`.
  bool is_same_log();

  std::string name() const override;
  Chunk read(std::size_t bytes) override;
  bool ended() const override { return cursor_.next >= end_; }
  std::uint64_t available() override { return shared_.poller.request_poll(); }
  std::uint64_t consumed() const override;
  std::uint64_t consumed_with_uncommitted() const override {
    return shared_.poller.last_poll_reached(cursor_.partition, cursor_.next, EndOffsetPoller::End::written);
  }
  std::optional<Position> last_position() const override {
    return Position{cursor_.base + open_info_.found_end - 1};
  }
  bool is_drained(bool last_read_was_empty) override;
  bool is_reachable() const override;
  LogGap gap() const override { return open_info_.gap; }
  std::string cursor() const override;

 private:
  void start();
  void stop();
  /// Compares the first message after a `start` with the cursor's last record. Returns false if it shows that
  /// the log is another one.
  bool verify_first_message(Message message);
  /// Returns false if the message has to wait for its schema.
  bool append_record(const rd_kafka_message_t& message, Chunk& chunk);
  MessageView view_of(const rd_kafka_message_t& message);
  /// For how long the next message has waited for a registry that is away.
  Steady::duration registry_outage() const;
  void on_offset_gap(std::int64_t offset);
  void handle_event(const rd_kafka_message_t& message);
  void on_empty_queue();
  void advance(std::int64_t offset) { cursor_.next = std::max(cursor_.next, std::min(offset, end_)); }
  /// The log's start offset and high watermark as of the last fetch; negative before the first.
  std::pair<std::int64_t, std::int64_t> fetched_range() const;
  [[noreturn]] void fail(const std::string& cause) const;

  Shared shared_;
  TopicCursor cursor_;
  OpenInfo open_info_;
  std::int64_t end_;
  /// Whether a gap of one offset is taken for a transaction's commit marker and not for compaction. That
  /// holds if everything before it was read with no sign of compaction.
  bool single_gaps_are_commit_markers_;
  MessageFramer framer_;
  std::optional<FetchQueue> fetch_queue_;
  std::vector<MessageView::Part> headers_;
  bool awaits_schema_ = false;
  bool is_fetching_ = false;
  bool is_verifying_ = false;
  bool warned_of_tombstones_ = false;
  std::uint64_t outages_;
};

}  // namespace tidegate::kafka
