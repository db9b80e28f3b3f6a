#pragma once

#include <deque>

#include "cluster/kafka/metadata_topic.hpp"
#include "cluster/member/cluster_inspector.hpp"
#include "cluster/member/join.hpp"
#include "cluster/member/node_directory.hpp"
#include "cluster/member/task_runner.hpp"
#include "cluster/network/node_links.hpp"

namespace tidegate::cluster {

/// This process as a node of a cluster. It runs the tasks that the consumer group assigns to it, announces
/// them to the other nodes, and routes messages between tasks. One thread calls `run`; any thread may use it
/// as a ClusterView.
class Member final : public ClusterView {
 public:
  /// Joins the group, or throws if the node is refused. `address` is the `--listen` address, or empty. The
  /// references must outlive this object.
  Member(const Plan& plan, const JoinOptions& options, NodeDirectory& directory, const std::string& address);
  /// Lets the tasks commit, and then leaves the group.
  ~Member() override;

  /// Runs until the process is asked to stop. Throws a Failure if a task meets an error that a restart would
  /// only repeat.
  void run();

  /// The version of the pipeline that the node runs.
  struct Pipeline {
    Plan plan;
    std::uint64_t text_hash = 0;
    std::vector<PipelineChange> changes;  ///< Those that have led to it.
  };

  /// Any thread may call these four.
  bool shares_rows() const { return metadata_.definition().shares_rows(); }
  std::shared_ptr<const Pipeline> pipeline() const;
  const JoinOptions& options() const { return options_; }
  /// Writes the change to the metadata topic, until `pipeline` has one with its number.
  void propose(PipelineChange change);

  /// Called by `run` whenever the node has taken a new version.
  std::function<void(const Pipeline&)> on_change;

  Assignment assignment() const override;
  NodeStatus own_status() const override;
  std::optional<NodeResponse> request(const NodeAnnouncement& node, const NodeRequest& node_request,
                                      Duration timeout) override;

 private:
  void poll();
  void announce();
  void unregister_departed_nodes();
  void stop_tasks();
  void wait_for_tasks();
  /// With `is_start`, the node's own file counts if it fits, so that a restart can change what nodes need not
  /// agree on.
  void take_pipeline(bool is_start);
  void follow_changes();
  void delete_unused_copies(bool at_once);
  void send(std::size_t task, std::string message);
  NodeResponse respond(const NodeRequest& node_request, Duration timeout);

  const Plan& own_plan_;
  const JoinOptions& options_;
  NodeDirectory& node_directory_;
  const KafkaNames names_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> is_changing_ = false;
  std::atomic<bool> has_erased_ = false;
  /// Not a member of `links_`, since requests read it while `links_` is being destroyed.
  std::atomic<std::uint64_t> link_bytes_ = 0;
  MetadataTopic metadata_;
  std::shared_ptr<MemoryBudget> memory_;
  LogReaders readers_;
  std::deque<TaskRunner> runners_;
  std::optional<TaskRunner::Shared> shared_;
  kafka::Steady::time_point announced_at_;
  kafka::Steady::time_point proposed_at_;
  /// By instance id: since when each other node has had no tasks.
  std::map<std::string, kafka::Steady::time_point> idle_since_;

  /// Guards the six members below, which other threads read to answer requests.
  mutable std::mutex mutex_;
  NodeAnnouncement self_;
  NodeRegistry registry_;
  bool is_in_group_ = false;
  std::string fatal_error_;
  std::shared_ptr<const Pipeline> pipeline_;
  std::optional<PipelineChange> proposal_;

  std::unique_ptr<GroupMembership> membership_;
  /// Declared last, since its threads use the other members.
  std::optional<NodeLinks> links_;
};

}  // namespace tidegate::cluster
