#pragma once

#include <limits>
#include <optional>

#include "connectors/kafka/end_offset_poller.hpp"
#include "connectors/kafka/fetch_queue.hpp"
#include "connectors/kafka/message_framer.hpp"
#include "connectors/kafka/topic_cursor.hpp"
#include "connectors/partition_reader.hpp"

namespace tidegate::kafka {

/// One partition of a topic. Where it ends is known only after a round trip, so `available` and `consumed`
/// count the watch's looks, not offsets.
class TopicPartitionReader final : public PartitionReader {
 public:
  static constexpr std::int64_t endless = std::numeric_limits<std::int64_t>::max();

  /// What the partitions of a source share. It all outlives them.
  struct Shared {
    const SourcePlan& source;
    KafkaClient& fetcher;
    EndOffsetPoller& poller;
    int event = -1;  ///< An eventfd, signalled when there is more to read.
    std::size_t record_bytes = 0;
  };

  /// What was found when the partition was opened.
  struct OpenInfo {
    std::int64_t end = endless;  ///< It ends before this offset.
    LogGap gap = LogGap::none;
    /// In a compacted topic, the end of the log then. Nothing later can have been compacted unseen.
    std::int64_t backlog_end = 0;
  };

  /// Starts to fetch.
  TopicPartitionReader(const Shared& shared, TopicCursor cursor, const OpenInfo& open_info);
  TopicPartitionReader(const TopicPartitionReader&) = delete;
  TopicPartitionReader& operator=(const TopicPartitionReader&) = delete;
  ~TopicPartitionReader() override;

  /// Waits for the broker, and says whether it still has the record that the cursor was taken after, or has
  /// none to compare. Only before the first `read`.
  bool is_same_log();

  std::string name() const override;
  Chunk read(std::size_t bytes) override;
  bool ended() const override { return cursor_.next >= end_; }
  std::uint64_t available() override { return shared_.poller.request_poll(); }
  std::uint64_t consumed() const override;
  bool is_drained(bool last_read_was_empty) override;
  bool is_reachable() const override { return shared_.poller.unreachable_for() == Steady::duration::zero(); }
  LogGap gap() const override { return open_info_.gap; }
  std::string cursor() const override;

 private:
  void start();
  void stop();
  /// Deals with the first message after a start. Returns false if it shows another log.
  bool verify_first_message(Message message);
  void append_record(const rd_kafka_message_t& message, Chunk& chunk);
  void on_offset_gap(std::int64_t offset);
  void handle_event(const rd_kafka_message_t& message);
  void on_empty_queue();
  void advance(std::int64_t offset) { cursor_.next = std::max(cursor_.next, std::min(offset, end_)); }
  /// The log's first offset and its end, open transactions included, as of the last fetch; else negative.
  std::pair<std::int64_t, std::int64_t> fetched_range() const;
  [[noreturn]] void fail(const std::string& cause) const;

  Shared shared_;
  TopicCursor cursor_;
  OpenInfo open_info_;
  std::int64_t end_;
  bool single_gaps_are_commit_markers_;  ///< As commit markers, since all before them was read without
                                         ///< compaction in the way.
  MessageFramer framer_;
  std::optional<FetchQueue> fetch_queue_;
  bool is_fetching_ = false;
  bool is_verifying_ = false;
  bool warned_of_tombstones_ = false;
  std::uint64_t outages_;
  std::size_t bytes_since_empty_ = 0;
};

}  // namespace tidegate::kafka
