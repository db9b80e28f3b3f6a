#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <optional>
#include <set>
#include <thread>

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

/// Asks the brokers, on a thread of its own, where a topic's partitions end and how many there are, so that
/// the thread that reads never waits for them. Each time it asks is a numbered **look**.
class EndOffsetPoller {
 public:
  /// Both clients must outlive it. `asker` must not fetch, since a waiting fetch holds up its connection.
  /// `wake` is called, on the watch's thread, after a look that was asked for and when partitions appear.
  EndOffsetPoller(KafkaClient& metadata_client, KafkaClient& fetcher, std::string topic,
                  std::int32_t partitions, std::function<void()> wake);

  std::int32_t partitions() const { return partitions_; }

  /// The number of a look that starts after this call.
  std::uint64_t request_poll();
  /// The last look that found the partition to end at or before `offset`. Offsets must not go back.
  std::uint64_t last_poll_reached(std::int32_t partition, std::int64_t offset);
  /// Where the partition ended a moment ago; nothing if the brokers have not answered lately.
  std::optional<std::int64_t> fresh_end(std::int32_t partition) const;

  /// Rises each time the brokers stop answering.
  std::uint64_t outages() const { return outages_; }
  Steady::duration unreachable_for() const;

  /// librdkafka looks only once a second whether a queue that was full has room, unless it is disturbed.
  void wake_fetcher(std::int32_t partition);

 private:
  struct PollResult {
    std::uint64_t number = 0;
    std::int64_t end = 0;
  };
  struct PartitionPolls {
    std::deque<PollResult> ahead;
    std::uint64_t reached = 0;
    std::optional<std::int64_t> end;
  };

  void run(const std::stop_token& stop);
  void count_partitions();
  bool poll_end_offsets(std::uint64_t number);

  KafkaClient& metadata_client_;
  KafkaClient& fetcher_;
  std::string topic_;
  std::function<void()> wake_;
  std::atomic<std::int32_t> partitions_;
  std::atomic<std::uint64_t> outages_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable_any requested_;
  std::uint64_t polls_started_ = 0;
  bool is_poll_requested_ = false;
  bool failing_ = false;
  Steady::time_point answered_at_ = Steady::now();
  std::set<std::int32_t> partitions_to_wake_;
  std::map<std::int32_t, PartitionPolls> polls_;
  std::jthread thread_;
};

}  // namespace tidegate::kafka
