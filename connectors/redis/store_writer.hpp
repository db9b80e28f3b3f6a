#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "base/clock.hpp"
#include "connectors/redis/guarded_write.hpp"
#include "connectors/redis/redis_client.hpp"
#include "connectors/redis/write_queue.hpp"

namespace tidegate {

/// Writes a published feature's records to Redis, in order and on a thread of its own, and retries for as
/// long as Redis is unreachable. Any thread may use it, but only one at a time may compare or withdraw.
class StoreWriter {
 public:
  /// The plans must outlive it. `wake` is called on the writer's thread when there are notifications to take,
  /// or a failure. Without it, the writer only compares. Throws a Failure if the store refuses the
  /// credentials.
  StoreWriter(const FeaturePlan& feature, const StorePlan& store, std::function<void()> wake);
  StoreWriter(const StoreWriter&) = delete;
  StoreWriter& operator=(const StoreWriter&) = delete;
  ~StoreWriter() { stop(); }

  struct Eviction {
    std::string policy;  ///< Empty unless Redis said at the start that it may evict keys with no expiry.
    bool has_happened = false;
  };
  const Eviction& eviction() const { return eviction_; }

  /// Restores the writes that an earlier run left queued, unless `saved` is null, and starts the thread.
  void start(const SavedState* saved);
  /// Ends the thread. What is not acknowledged stays in the queue.
  void stop();
  void save(Snapshot& snapshot);

  void enqueue(WriteQueue::Entry entry);
  /// Waits until the store has acknowledged all that is queued, and returns whether it has. It does not wait
  /// for a store that has stalled.
  bool wait_for_writes(Duration longest = forever);
  /// The records that the store has acknowledged since the last call. Throws a Failure if it has refused one
  /// for good.
  OutputBatch take_notifications();

  struct Backlog {
    std::size_t bytes = 0;
    ArrivalTime since = ArrivalTime::max();  ///< When the oldest record that is still in the queue was added.
    Duration without_progress{0};            ///< How long writes have waited without any acknowledgement.
  };
  Backlog backlog() const;
  /// Why writes do not get through; empty if they do.
  std::string stall_reason() const;

  // Only a repair uses the public members below.

  /// Queues the records, and waits for their acknowledgement unless the store stalls.
  void write(OutputBatch records);
  /// Queues records that the store holds already, so that they are notified without being written.
  void notify(OutputBatch records) { enqueue({.records = std::move(records), .is_stored = true}); }

  /// How the value that the store has under a record's key compares with the record.
  struct ComparedValue {
    std::string version;
    bool is_absent = false;
    bool is_same = false;
    bool is_wrong_type = false;  ///< The key holds another Redis type, so the guard cannot read it.
  };
  /// A stored value that was computed from rows which a repair has removed.
  struct Withdrawal {
    std::string key;
    std::string version;
    /// If false, the value stays but loses its version, so that an older one may replace it.
    bool deletes = false;
  };
  /// These two first wait for the queued writes. They try once, and throw RedisUnreachable if that fails.
  std::vector<ComparedValue> compare(const OutputBatch& records);
  void withdraw(const std::vector<Withdrawal>& values);

 private:
  void read_eviction();
  void work();
  void send(const std::vector<GuardedWrite>& writes);
  void load_script();
  void write_pipeline(std::vector<RedisCommand> commands);
  void throw_if_refused(const RedisReply& reply, const std::string& key);
  void record_outage(std::string cause);
  std::vector<RedisReply> run_after_writes(const std::vector<RedisCommand>& commands);

  // The caller of these three holds the mutex.
  bool has_work() const { return queue_.has_unacknowledged() || !outage_.empty(); }
  Duration without_progress() const { return has_work() ? clock_.now() - progress_at_ : Duration{0}; }
  bool is_stalled() const;

  const FeaturePlan& feature_;
  const StorePlan& store_;
  std::function<void()> wake_;
  WallClock clock_;
  Eviction eviction_;
  RedisClient redis_;              ///< Used by the writer's thread.
  RedisClient repair_connection_;  ///< Used by `compare` and `withdraw`.
  std::string script_;             ///< The guard script's SHA-1, once Redis has loaded it.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  WriteQueue queue_;
  ArrivalTime progress_at_;
  std::string outage_;       ///< Why the last attempt failed; empty if it did not.
  std::string fatal_error_;  ///< Why the thread has given up; empty if it has not.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tidegate
