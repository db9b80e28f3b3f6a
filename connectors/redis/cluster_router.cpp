#include "connectors/redis/cluster_router.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/failure.hpp"

namespace tidegate {
namespace {

/// A command that is still to be sent to some node.
struct RoutedCommand {
  std::size_t index = 0;
  bool is_asked = false;  ///< An ASK has sent it there, so ASKING must go before it.
};

const std::string& routing_key(const RedisCommand& command) {
  // A script's keys follow its text and their number.
  return command.at(command.front().starts_with("EVAL") ? 3 : 1);
}

}  // namespace

ClusterRouter::ClusterRouter(std::vector<RedisAddress> seeds, RedisConnectionPool& pool)
    : seeds_(std::move(seeds)), pool_(pool), candidates_(seeds_) {}

SlotMap ClusterRouter::ask_for_slots(const RedisAddress& node, Duration timeout) {
  RedisConnection& connection = pool_.to(node);
  const RedisReply reply = connection.run({{"CLUSTER", "SLOTS"}}, timeout).front();
  if (!reply.error.empty() && !is_retriable(reply.error)) {
    throw Failure(fmt::format("{} refused CLUSTER SLOTS: {}. {}", connection.name(), reply.error,
                              reply.error.starts_with("NOPERM")
                                  ? "Add `+cluster|slots +asking` to the user's ACL."
                                  : "If it is no Redis Cluster, remove the store's `cluster`."));
  }
  SlotMap slots = SlotMap::read(reply, node.host);
  if (slots.empty()) {
    throw RedisUnreachable(fmt::format("{} is not ready: {}", connection.name(),
                                       reply.error.empty() ? "its cluster serves no slot" : reply.error));
  }
  return slots;
}

void ClusterRouter::adopt(SlotMap slots) {
  slots_ = std::move(slots);
  is_stale_ = false;
  // The seeds always stay, since their names may lead to new nodes after all the known ones have gone.
  std::set<RedisAddress> unlisted(slots_.nodes().begin(), slots_.nodes().end());
  unlisted.insert(seeds_.begin(), seeds_.end());
  std::vector<RedisAddress> candidates;
  for (const RedisAddress& node : candidates_) {
    if (unlisted.erase(node) > 0) candidates.push_back(node);
  }
  candidates.insert(candidates.end(), unlisted.begin(), unlisted.end());
  candidates_ = std::move(candidates);
  pool_.close_all_but(candidates_);
}

void ClusterRouter::ask_last(const RedisAddress& node) {
  std::ranges::stable_partition(candidates_, [&](const RedisAddress& other) { return other != node; });
}

void ClusterRouter::refresh(Duration timeout) {
  // During a failover every attempt fails, and each would ask again.
  constexpr std::chrono::milliseconds least_interval{100};
  // Each node that is down may take a whole timeout, so the rest are left for the next call.
  constexpr std::size_t most_asked = 3;
  if (!is_stale_ || (!slots_.empty() && std::chrono::steady_clock::now() < next_refresh_)) return;
  std::string cause;
  for (std::size_t left = std::min(candidates_.size(), most_asked); left > 0 && is_stale_; --left) {
    const RedisAddress node = candidates_.front();
    try {
      adopt(ask_for_slots(node, timeout));
    } catch (const RedisUnreachable& error) {
      cause = error.what();
      ask_last(node);
    }
  }
  next_refresh_ = std::chrono::steady_clock::now() + least_interval;
  if (slots_.empty()) throw RedisUnreachable(cause);
}

std::vector<RedisAddress> ClusterRouter::masters(Duration timeout) {
  refresh(timeout);
  return slots_.masters();
}

std::vector<RedisReply> ClusterRouter::run_on(const RedisAddress& node,
                                              const std::vector<RedisCommand>& commands, std::size_t replicas,
                                              Duration timeout) {
  std::vector<RedisReply> replies;
  try {
    replies = pool_.to(node).run_replicated(commands, replicas, timeout);
  } catch (const RedisUnreachable& error) {
    replies.assign(commands.size(), {.error = fmt::format("TRYAGAIN {}", error.what())});
  }
  // A node that is down, or cut off from the others, does not know who has replaced it.
  if (std::ranges::any_of(replies,
                          [](const auto& one) { return !one.error.empty() && is_retriable(one.error); })) {
    is_stale_ = true;
    ask_last(node);
  }
  return replies;
}

std::vector<RedisReply> ClusterRouter::run(const std::vector<RedisCommand>& commands, std::size_t replicas,
                                           Duration timeout) {
  refresh(timeout);
  std::vector<RedisReply> replies(commands.size());
  std::map<RedisAddress, std::vector<RoutedCommand>> pending;
  for (std::size_t index = 0; index < commands.size(); ++index) {
    const std::size_t slot = slot_of(routing_key(commands[index]));
    if (const RedisAddress* master = slots_.master_of(slot)) {
      pending[*master].push_back({index});
    } else {
      replies[index].error = fmt::format("CLUSTERDOWN no node serves slot {}", slot);
      is_stale_ = true;
    }
  }
  // Nodes that disagree about a slot can send a command to and fro until they have heard from each other.
  constexpr int most_hops = 5;
  for (int hop = 0; hop < most_hops && !pending.empty(); ++hop) {
    for (const auto& [node, routed] : std::exchange(pending, {})) {
      std::vector<RedisCommand> pipeline;
      for (const RoutedCommand& one : routed) {
        if (one.is_asked) pipeline.push_back({"ASKING"});
        pipeline.push_back(commands[one.index]);
      }
      std::vector<RedisReply> answered = run_on(node, pipeline, replicas, timeout);
      auto next = answered.begin();
      for (const RoutedCommand& one : routed) {
        const std::string asking_error = one.is_asked ? (next++)->error : "";
        RedisReply& reply = replies[one.index] = std::move(*next++);
        const auto redirect = Redirect::read(reply.error, node.host);
        if (!redirect) continue;
        if (asking_error.starts_with("NOPERM")) {
          reply.error = asking_error;
          continue;
        }
        is_stale_ |= !redirect->is_ask;
        pending[redirect->to].push_back({one.index, redirect->is_ask});
        reply.error = "TRYAGAIN too many redirections, the last being " + reply.error;
      }
    }
  }
  return replies;
}

}  // namespace tidegate
