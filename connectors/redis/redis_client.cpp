#include "connectors/redis/redis_client.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "connectors/redis/cluster_router.hpp"
#include "connectors/redis/connection_pool.hpp"
#include "connectors/redis/redis_tls.hpp"
#include "connectors/redis/sentinel_watch.hpp"
#include "plan/redis_access.hpp"

namespace tidegate {

RedisClient::RedisClient(const StorePlan& store) : store_(store) {
  const RedisAccess& access = access_of(store);
  if (access.uses_tls) tls_ = std::make_unique<RedisTls>(access);
  if (!access.sentinel_master.empty()) sentinels_ = std::make_unique<SentinelWatch>(store, tls_.get());
  const RedisLogin login{store.user, store.password, store.database,
                         sentinels_ ? RedisLogin::Role::master : RedisLogin::Role::any};
  pool_ = std::make_unique<RedisConnectionPool>(login, tls_.get());
  if (access.is_cluster) cluster_ = std::make_unique<ClusterRouter>(addresses_of(store), *pool_);
}

RedisClient::~RedisClient() = default;

std::string RedisClient::name() const {
  if (sentinels_) return fmt::format("the Redis master `{}`", access_of(store_).sentinel_master);
  return fmt::format("{} at {}:{}", cluster_ ? "the Redis Cluster" : "Redis", store_.host, store_.port);
}

RedisConnection& RedisClient::only_master(Duration timeout) {
  if (!sentinels_) return pool_->to({store_.host, store_.port});
  const RedisAddress& master = sentinels_->master(timeout);
  pool_->close_all_but({master});
  return pool_->to(master);
}

std::vector<RedisReply> RedisClient::route(const std::vector<RedisCommand>& commands, std::size_t replicas,
                                           Duration timeout) {
  if (cluster_) return cluster_->run(commands, replicas, timeout);
  RedisConnection& master = only_master(timeout);
  std::vector<RedisReply> replies;
  try {
    replies = master.run_replicated(commands, replicas, timeout);
  } catch (const RedisUnreachable&) {
    disconnect();
    throw;
  }
  if (std::ranges::any_of(replies, [](const RedisReply& reply) { return reply.error.starts_with("MOVED "); }))
    throw Failure(fmt::format("{} is a node of a Redis Cluster. Give the store `cluster = true`.", name()));
  return replies;
}

std::vector<RedisReply> RedisClient::run(const std::vector<RedisCommand>& commands, Duration timeout) {
  return route(commands, 0, timeout);
}

std::vector<RedisReply> RedisClient::write(const std::vector<RedisCommand>& commands, Duration timeout) {
  return route(commands, access_of(store_).replicas, timeout);
}

std::vector<RedisReply> RedisClient::run_on_masters(
    const std::function<RedisCommand(std::size_t master)>& command_for, Duration timeout) {
  if (!cluster_) return run({command_for(0)}, timeout);
  std::vector<RedisReply> replies;
  for (const RedisAddress& master : cluster_->masters(timeout))
    replies.push_back(cluster_->run_on(master, {command_for(replies.size())}, 0, timeout).front());
  return replies;
}

void RedisClient::disconnect() {
  pool_->close_all_but({});
  if (sentinels_) sentinels_->invalidate();
  if (cluster_) cluster_->invalidate();
}

void RedisClient::cancel() {
  pool_->cancel();
  if (sentinels_) sentinels_->cancel();
}

}  // namespace tidegate
