#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

/// Polls the brokers for a topic's end offsets and its number of partitions. It has a thread of its own, so
/// that the reading thread never waits for the brokers. Polls are numbered from 1: a reader that has reached
/// the end found by a poll has read all that was committed before that poll began.
class EndOffsetPoller {
 public:
  enum class End : std::uint8_t { committed, written };

  /// With `uncommitted_client`, which must read uncommitted records, it also polls the `written` ends.
  /// The other two clients must outlive the poller. `metadata_client` must not fetch, since a waiting fetch
  /// blocks its connection. `wake` is called on the poller's thread after a requested poll, and when
  /// partitions appear.
  EndOffsetPoller(KafkaClient& metadata_client, KafkaClient& fetcher,
                  std::unique_ptr<KafkaClient> uncommitted_client, std::string topic, std::int32_t partitions,
                  std::function<void()> wake);

  std::int32_t partitions() const { return partitions_; }

  /// Until this is called it only counts partitions, which is all that a task needs that has none of them.
  void start_polling() {
    if (!has_readers_.exchange(true)) request_poll();
  }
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

  void run(const std::stop_token& stop);
  void count_partitions();
  bool poll_end_offsets(std::uint64_t number);
  static void record(std::uint64_t number, const std::vector<std::int64_t>& ends,
                     std::map<std::int32_t, PartitionPolls>& all);

  KafkaClient& metadata_client_;
  KafkaClient& fetcher_;
  std::unique_ptr<KafkaClient> uncommitted_client_;
  std::string topic_;
  std::function<void()> wake_;
  std::atomic<std::int32_t> partitions_;
  std::atomic<std::uint64_t> outages_ = 0;
  std::atomic<bool> has_readers_ = false;

  mutable std::mutex mutex_;
  std::condition_variable_any requested_;
  std::uint64_t polls_started_ = 0;
  bool is_poll_requested_ = false;
  bool failing_ = false;
  Steady::time_point answered_at_ = Steady::now();
  std::map<std::int32_t, PartitionPolls> polls_;
  std::map<std::int32_t, PartitionPolls> written_polls_;
  std::jthread thread_;
};

}  // namespace tidegate::kafka
