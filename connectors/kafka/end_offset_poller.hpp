#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "connectors/kafka/topic_watch.hpp"

namespace tidegate::kafka {

/// What one source has heard from its topic's watch, so that the reading thread never waits for the brokers.
/// A reader that has reached the end found by a poll has read all that was committed before that poll began.
class EndOffsetPoller final : public TopicWatch::Listener {
 public:
  enum class End : std::uint8_t { committed, written };

  /// The references must outlive it. `wake` is called on the watch's thread after a requested poll, and when
  /// partitions appear.
  EndOffsetPoller(TopicWatch& watch, KafkaClient& fetcher, std::string topic, std::int32_t partitions,
                  std::function<void()> wake);
  EndOffsetPoller(const EndOffsetPoller&) = delete;
  EndOffsetPoller& operator=(const EndOffsetPoller&) = delete;
  ~EndOffsetPoller() override { watch_.remove(*this); }

  std::int32_t partitions() const override { return partitions_; }
  /// From now on it keeps the polls of this partition.
  void follow(std::int32_t partition);

  /// Requests a poll, and returns the number of one that starts after this call.
  std::uint64_t request_poll();
  /// The number of the last poll that found the partition to end at or before `offset`. From call to call, a
  /// partition's `offset` must not decrease.
  std::uint64_t last_poll_reached(std::int32_t partition, std::int64_t offset, End end = End::committed);
  /// The partition's end offset at the last poll; nothing if the brokers have not answered lately.
  std::optional<std::int64_t> fresh_end(std::int32_t partition) const;

  /// Counts the times that the brokers have stopped answering.
  std::uint64_t outages() const { return outages_; }
  /// The time since the brokers last answered; zero unless the last poll failed.
  Steady::duration unreachable_for() const;

 private:
  struct PollResult {
    std::uint64_t number = 0;
    std::int64_t end = 0;
  };
  struct PartitionPolls {
    /// The polls whose end offset the reader has not reached yet, oldest first.
    std::deque<PollResult> ahead;
    std::uint64_t reached = 0;
    std::optional<std::int64_t> end;
  };

  void take(const TopicWatch::Poll& poll) override;
  static void record(std::uint64_t number, const std::vector<std::int64_t>& ends,
                     std::map<std::int32_t, PartitionPolls>& all);

  TopicWatch& watch_;
  KafkaClient& fetcher_;
  std::string topic_;
  std::function<void()> wake_;
  std::atomic<std::int32_t> partitions_;
  std::atomic<std::uint64_t> outages_ = 0;

  mutable std::mutex mutex_;
  std::uint64_t wanted_ = 0;  ///< The last poll that was requested, until it has come.
  bool failing_ = false;
  Steady::time_point answered_at_ = Steady::now();
  std::map<std::int32_t, PartitionPolls> polls_;
  std::map<std::int32_t, PartitionPolls> written_polls_;
};

}  // namespace tidegate::kafka
