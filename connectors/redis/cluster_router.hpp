#pragma once

#include <chrono>
#include <vector>

#include "connectors/redis/connection_pool.hpp"
#include "connectors/redis/slot_map.hpp"

namespace tidegate {

/// Sends each command to the master of its key's slot in a Redis Cluster, and follows redirections and
/// failovers. A node that cannot be reached gives retriable errors for its own commands, and the others still
/// get their replies. One thread uses it at a time.
class ClusterRouter {
 public:
  /// `pool` must outlive the router.
  ClusterRouter(std::vector<RedisAddress> seeds, RedisConnectionPool& pool);

  /// Each command has exactly one key. Like `masters`, it throws RedisUnreachable if no node has ever told
  /// the slots, or a Failure if one refuses to.
  std::vector<RedisReply> run(const std::vector<RedisCommand>& commands, std::size_t replicas,
                              Duration timeout);
  std::vector<RedisAddress> masters(Duration timeout);
  /// Pipelines commands to one node, and follows no redirection.
  std::vector<RedisReply> run_on(const RedisAddress& node, const std::vector<RedisCommand>& commands,
                                 std::size_t replicas, Duration timeout);
  /// Has the slots looked up again before the next command.
  void invalidate() { is_stale_ = true; }

 private:
  void refresh(Duration timeout);
  SlotMap ask_for_slots(const RedisAddress& node, Duration timeout);
  void adopt(SlotMap slots);
  void ask_last(const RedisAddress& node);

  std::vector<RedisAddress> seeds_;
  RedisConnectionPool& pool_;
  SlotMap slots_;
  /// The seeds and the known nodes, in the order in which they are asked for the slots.
  std::vector<RedisAddress> candidates_;
  bool is_stale_ = true;
  std::chrono::steady_clock::time_point next_refresh_;
};

}  // namespace tidegate
