#pragma once

#include <condition_variable>
#include <optional>
#include <set>

#include "cluster/kafka/kafka_names.hpp"
#include "connectors/kafka/client.hpp"

namespace tidegate::cluster {

/// A node's place in the consumer group that deals out the tasks. One thread calls `poll`, and any
/// may call the rest.
class GroupMembership {
 public:
  /// Names one generation of the group. The brokers take it in a transaction only while that one lasts.
  using Generation = std::shared_ptr<const rd_kafka_consumer_group_metadata_t>;

  /// Joins. Tasks are dealt in the order of the nodes' names, so a node that comes back finds its own copies.
  GroupMembership(const KafkaPlan& plan, const KafkaNames& names, const std::string& node_name);
  GroupMembership(const GroupMembership&) = delete;
  GroupMembership& operator=(const GroupMembership&) = delete;
  /// Leaves the group, so that the others need not wait for the session to time out.
  ~GroupMembership();

  /// Call it several times a second. Throws a Failure if the node can never be a member.
  void poll(std::chrono::milliseconds wait);

  /// As last dealt, also during a rebalance; none before the first, or once the group has dropped this node.
  std::optional<std::set<std::size_t>> tasks() const;
  bool is_assigned(std::size_t task) const;
  /// True only while no other node can have been given the task, by a word from the brokers that was asked
  /// for after `since`.
  bool holds_lease(std::size_t task, kafka::Steady::time_point since = {}) const;
  /// Waits for a ticket other than `stale`. Null if the task is not this node's, or if the time is up.
  Generation await_generation(std::size_t task, const Generation& stale,
                              std::chrono::milliseconds longest) const;

 private:
  void rebalance(rd_kafka_event_t& event);
  void renew_lease();
  void handle_error(rd_kafka_event_t& error);

  KafkaNames names_;
  kafka::KafkaClient client_;
  kafka::Queue events_;
  kafka::Queue renewals_;
  std::chrono::milliseconds lease_;
  kafka::Steady::time_point renewal_sent_at_;
  bool is_renewing_ = false;
  bool is_rebalancing_ = true;
  kafka::Steady::time_point rebalanced_at_;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::optional<std::set<std::size_t>> tasks_;
  Generation generation_;
  std::optional<kafka::Steady::time_point> confirmed_at_;
};

}  // namespace tidegate::cluster
