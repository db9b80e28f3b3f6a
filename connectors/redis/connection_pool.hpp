#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "connectors/redis/redis_connection.hpp"

namespace tidegate {

/// One connection for each server that has been asked for, all with the same login. One thread uses it at a
/// time.
class RedisConnectionPool {
 public:
  /// `tls` may be null, and must outlive the pool.
  RedisConnectionPool(RedisLogin login, RedisTls* tls) : login_(std::move(login)), tls_(tls) {}

  /// The result is valid until the next `close_all_but`.
  RedisConnection& to(const RedisAddress& address);
  void close_all_but(const std::vector<RedisAddress>& kept);
  /// Cancels every connection, also those that are made later. Any thread may call it.
  void cancel();

 private:
  RedisLogin login_;
  RedisTls* tls_;
  std::mutex mutex_;
  std::map<RedisAddress, RedisConnection> connections_;
  bool is_cancelled_ = false;
};

}  // namespace tidegate
