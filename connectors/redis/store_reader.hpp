#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "base/clock.hpp"
#include "base/retry.hpp"
#include "connectors/redis/feast_layout.hpp"
#include "connectors/redis/redis_client.hpp"
#include "messages/store_reads.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Reads one feature's store on a thread of its own, in pipelined batches. A read that fails, or finds a
/// value older than its notification, is tried again until its deadline.
class StoreReader {
 public:
  /// Called on the reader's thread.
  using Deliver = std::function<void(AnswerBatch)>;

  /// The references must outlive it. Throws a Failure if the store refuses the credentials.
  StoreReader(const Topology& topology, const FeaturePlan& feature, const StorePlan& store,
              const Clock& clock, Deliver deliver);
  StoreReader(const StoreReader&) = delete;
  StoreReader& operator=(const StoreReader&) = delete;
  ~StoreReader();

  /// Any thread may call it.
  void submit(StoreRead read);

 private:
  struct Attempt {
    StoreRead read;
    ArrivalTime submitted;
    Backoff backoff;
  };

  void work();
  std::vector<Attempt> take_due();
  void attempt(std::vector<Attempt> batch);
  std::vector<StoredValue> fetch(const std::vector<Attempt>& batch);
  void check_feast_settings(const std::vector<std::string_view>& absent, Duration timeout);
  std::string error_prefix(const StoreRead& read) const;
  void retry_or_give_up(Attempt attempt, const std::string& cause, AnswerBatch& answers);
  void give_up_overdue(AnswerBatch& answers);
  void warn(const std::string& cause);

  const Topology& topology_;
  const FeaturePlan& feature_;
  const StorePlan& store_;
  const Clock& clock_;
  Deliver deliver_;
  RedisClient redis_;
  std::unique_ptr<ValueLayout> layout_;
  FeastLayout* feast_;                     ///< Points to `layout_` if that is Feast's; otherwise null.
  std::vector<std::string> scan_cursors_;  ///< For each master.
  ArrivalTime next_scan_;
  ArrivalTime quiet_until_;
  ArrivalTime next_sweep_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<ArrivalTime, Attempt> queue_;  ///< Ordered by when each attempt is due.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tidegate
