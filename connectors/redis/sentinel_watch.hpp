#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "connectors/redis/connection_pool.hpp"

namespace tidegate {

/// Learns from a store's Sentinels which server is its master. One thread uses it at a time.
class SentinelWatch {
 public:
  /// `tls` may be null, and must outlive the watch.
  SentinelWatch(const StorePlan& store, RedisTls* tls);

  /// Asks the Sentinels if it is time to. The last known master stays in use while none of them answers. If
  /// there has never been one, it throws RedisUnreachable, or a Failure if a Sentinel refuses.
  const RedisAddress& master(Duration timeout);
  /// Has the Sentinels asked again before the next command.
  void invalidate();
  /// Any thread may call it.
  void cancel() { pool_.cancel(); }

 private:
  RedisAddress ask(const RedisAddress& sentinel, Duration timeout);

  std::string master_name_;
  std::vector<RedisAddress> sentinels_;  ///< In the order in which they are asked.
  RedisConnectionPool pool_;
  std::optional<RedisAddress> master_;
  std::chrono::steady_clock::time_point next_check_;
  std::chrono::steady_clock::time_point quiet_until_;
};

}  // namespace tidegate
