#pragma once

#include <condition_variable>
#include <optional>
#include <set>

#include "cluster/kafka/kafka_names.hpp"
#include "connectors/kafka/client.hpp"

namespace tidegate::cluster {

/// A node's membership of the consumer group that assigns the tasks: partition N of the tasks topic stands
/// for task N. One thread calls `poll`, and any thread may call the rest.
class GroupMembership {
 public:
  /// The metadata of one generation of the group. The brokers refuse a transaction that carries an earlier
  /// one.
  using Generation = std::shared_ptr<const rd_kafka_consumer_group_metadata_t>;

  /// Joins the group. Tasks are assigned in the order of the nodes' names, so a node that comes back gets the
  /// tasks that it has local copies of.
  GroupMembership(const KafkaPlan& plan, const KafkaNames& names, const std::string& node_name);
  GroupMembership(const GroupMembership&) = delete;
  GroupMembership& operator=(const GroupMembership&) = delete;
  /// Leaves the group, so that the others need not wait for the session to time out.
  ~GroupMembership();

  /// Handles rebalances and renews the lease; call it several times a second. Throws a Failure if the node
  /// can never be a member.
  void poll(std::chrono::milliseconds wait);

  /// The tasks of the last assignment, which stands during a rebalance. Returns nothing before the first
  /// assignment, and after the group has dropped this node.
  std::optional<std::set<std::size_t>> tasks() const;
  bool is_assigned(std::size_t task) const;
  /// True only while no other node can have been assigned the task. The brokers must have confirmed that
  /// within the lease, in reply to a request that was sent at `since` or later.
  bool holds_lease(std::size_t task, kafka::Steady::time_point since = {}) const;
  /// Waits for a generation other than `stale`. Returns null if the task is not assigned to this node, or if
  /// the time is up.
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
  /// When the last successful renewal was sent. The lease runs from then.
  std::optional<kafka::Steady::time_point> confirmed_at_;
};

}  // namespace tidegate::cluster
