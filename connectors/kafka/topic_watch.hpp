#pragma once

#include <condition_variable>
#include <memory>
#include <thread>
#include <vector>

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

/// Polls the brokers for a topic's end offsets and its number of partitions, on a thread of its own. All
/// sources of a process that read the topic alike share one, so a node's tasks cost no more polls than one
/// does. Polls are numbered from 1. Any thread may use it.
class TopicWatch {
 public:
  struct Poll {
    std::uint64_t number = 0;
    ErrorCode code = RD_KAFKA_RESP_ERR_NO_ERROR;
    std::vector<std::int64_t> committed;
    /// With those of open transactions. If it is empty, the next poll stands in for this one.
    std::vector<std::int64_t> written;
    std::int32_t partitions = 0;  ///< 0 unless they were counted this time.
  };
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual std::int32_t partitions() const = 0;
    /// On the watch's thread.
    virtual void take(const Poll& poll) = 0;
  };

  static std::shared_ptr<TopicWatch> of(const KafkaPlan& plan, const std::string& topic, bool polls_written);
  TopicWatch(const KafkaPlan& plan, std::string topic, bool polls_written);

  /// It does not fetch, since a waiting fetch would block its connection.
  KafkaClient& client() { return client_; }
  void add(Listener& listener);
  /// Waits for a call of its `take` to end.
  void remove(Listener& listener);
  /// Returns the number of a poll that starts after this call.
  std::uint64_t request_poll();

 private:
  void run(const std::stop_token& stop);
  Poll poll(std::uint64_t number, std::int32_t partitions, bool counts);

  std::string topic_;
  KafkaClient client_;
  std::unique_ptr<KafkaClient> uncommitted_client_;

  std::mutex listeners_mutex_;
  std::vector<Listener*> listeners_;
  std::mutex mutex_;
  std::condition_variable_any requested_;
  std::uint64_t polls_started_ = 0;
  bool is_poll_requested_ = false;
  std::jthread thread_;
};

/// A client whose end offsets include open transactions.
std::unique_ptr<KafkaClient> make_uncommitted_client(const KafkaPlan& plan);

}  // namespace tidegate::kafka
