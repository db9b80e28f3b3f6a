#pragma once

#include <deque>

#include "cluster/kafka/metadata_topic.hpp"
#include "cluster/member/cluster_inspector.hpp"
#include "cluster/member/join.hpp"
#include "cluster/member/node_directory.hpp"
#include "cluster/member/task_runner.hpp"
#include "cluster/network/node_links.hpp"

namespace tidegate::cluster {

/// A process as one node of a cluster: it runs the tasks that the group gives it, and says so to the others.
class Member final : public ClusterView {
 public:
  /// Joins the group, unless the node is refused. `address` is empty without --listen. The references must
  /// outlive it.
  Member(const Plan& plan, const JoinOptions& options, NodeDirectory& home, const std::string& address);
  /// Its tasks commit, and then it leaves the group.
  ~Member() override;

  /// Until the process is asked to stop. Throws a Failure if a task meets a fault that would only come again.
  void run();

  Assignment assignment() const override;
  NodeStatus own_status() const override;
  std::optional<NodeResponse> request(const NodeAnnouncement& node, const NodeRequest& question,
                                      Duration timeout) override;

 private:
  void poll();
  void announce();
  void unregister_departed_nodes();
  void stop_tasks();
  void send(std::size_t task, std::string message);
  NodeResponse respond(const NodeRequest& question, Duration timeout);

  NodeDirectory& node_directory_;
  const KafkaNames names_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<std::uint64_t> link_bytes_ = 0;  ///< Here, since questions are answered while `links_` goes.
  MetadataTopic metadata_;
  LogReaders readers_;
  std::deque<TaskRunner> runners_;
  std::optional<TaskRunner::Shared> shared_;
  kafka::Steady::time_point announced_at_;
  std::map<std::string, kafka::Steady::time_point> idle_since_;  ///< By run.

  mutable std::mutex mutex_;
  NodeAnnouncement self_;
  NodeRegistry registry_;
  bool is_in_group_ = false;
  std::string fatal_error_;

  std::unique_ptr<GroupMembership> membership_;
  /// Last, since its threads call the rest.
  std::optional<NodeLinks> links_;
};

}  // namespace tidegate::cluster
