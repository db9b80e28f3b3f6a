#include "connectors/redis/connection_pool.hpp"

#include <algorithm>

namespace tidegate {

RedisConnection& RedisConnectionPool::to(const RedisAddress& address) {
  const std::lock_guard lock(mutex_);
  RedisConnection& connection = connections_.try_emplace(address, address, login_, tls_).first->second;
  if (is_cancelled_) connection.cancel();
  return connection;
}

void RedisConnectionPool::close_all_but(const std::vector<RedisAddress>& kept) {
  const std::lock_guard lock(mutex_);
  std::erase_if(connections_,
                [&](const auto& one) { return std::ranges::find(kept, one.first) == kept.end(); });
}

void RedisConnectionPool::cancel() {
  const std::lock_guard lock(mutex_);
  is_cancelled_ = true;
  for (auto& [address, connection] : connections_) connection.cancel();
}

}  // namespace tidegate
