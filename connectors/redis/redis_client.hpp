#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "connectors/redis/redis_reply.hpp"
#include "plan/plan.hpp"

namespace tidegate {

class ClusterRouter;
class RedisConnection;
class RedisConnectionPool;
class RedisTls;
class SentinelWatch;

/// A blocking client of a store, be that one server, a master that Sentinels name, or a Redis Cluster. It
/// connects on demand, and one thread uses it at a time.
///
/// `timeout` bounds each wait for a server, and commands may be sent twice. A call throws RedisUnreachable,
/// or a Failure if a certificate, a credential or a setting is refused. In a Redis Cluster, a node that is
/// down gives retriable errors for its own commands instead.
class RedisClient {
 public:
  /// `store` must outlive the client. Throws a UsageError if its certificates cannot be loaded.
  explicit RedisClient(const StorePlan& store);
  RedisClient(const RedisClient&) = delete;
  RedisClient& operator=(const RedisClient&) = delete;
  ~RedisClient();

  /// The store's name in messages, such as "Redis at HOST:PORT". Any thread may call it.
  std::string name() const;

  /// Pipelines commands that have exactly one key each, and returns their replies.
  std::vector<RedisReply> run(const std::vector<RedisCommand>& commands, Duration timeout);
  /// Like `run`, but a command gets a retriable error unless the store's `replicas` have received it too.
  std::vector<RedisReply> write(const std::vector<RedisCommand>& commands, Duration timeout);
  /// Runs a command without a key on each master, and returns their replies. The masters are numbered from 0.
  std::vector<RedisReply> run_on_masters(const std::function<RedisCommand(std::size_t master)>& command_for,
                                         Duration timeout);

  /// The next call looks the masters and their host names up again, and so follows a failover.
  void disconnect();
  /// Makes this and every later call fail without waiting for a reply. Any thread may call it.
  void cancel();

 private:
  std::vector<RedisReply> route(const std::vector<RedisCommand>& commands, std::size_t replicas,
                                Duration timeout);
  RedisConnection& only_master(Duration timeout);

  const StorePlan& store_;
  // All but the pool are null unless the store's settings ask for them.
  std::unique_ptr<RedisTls> tls_;
  std::unique_ptr<RedisConnectionPool> pool_;
  std::unique_ptr<SentinelWatch> sentinels_;
  std::unique_ptr<ClusterRouter> cluster_;
};

}  // namespace tidegate
