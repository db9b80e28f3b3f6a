#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "cluster/member/status.hpp"
#include "cluster/metadata/node_registry.hpp"
#include "cluster/task/task_counters.hpp"
#include "runtime/monitor/live_inspector.hpp"

// How one node comes to show the whole cluster.
namespace tidegate::cluster {

/// An inquiry for some of a node's tasks; with none, only the node's status is wanted.
struct NodeRequest {
  std::vector<std::uint64_t> tasks;
  AdminRequest request;
  TIDEGATE_FIELDS(tasks, request)
};

struct NodeResponse {
  NodeStatus status;
  std::vector<AdminResponse> responses;  ///< For each task of the question.
  TIDEGATE_FIELDS(status, responses)
};

/// A cluster as one of its nodes knows it. Any thread may use it.
class ClusterView {
 public:
  struct Assignment {
    std::string cluster;
    std::size_t tasks = 0;
    std::vector<NodeAnnouncement> nodes;
  };

  virtual ~ClusterView() = default;
  virtual Assignment assignment() const = 0;
  virtual NodeStatus own_status() const = 0;
  /// Nothing if the node does not answer in time.
  virtual std::optional<NodeResponse> request(const NodeAnnouncement& node, const NodeRequest& question,
                                              Duration timeout) = 0;
};

inline bool shows_counters(const AdminRequest& inquiry) {
  return inquiry.kind == AdminRequest::Kind::status || inquiry.kind == AdminRequest::Kind::top;
}

/// Asks them all at once. One that takes longer than `patience` is `unavailable`.
std::vector<AdminResponse> ask_each(const std::vector<LiveInspector*>& inspectors,
                                    const AdminRequest& inquiry, Duration timeout);

/// Puts each inquiry to every task, and names the nodes that did not answer. Only `ready` is this node's
/// alone.
class ClusterInspector final : public Inspector {
 public:
  /// The cluster must outlive it.
  explicit ClusterInspector(ClusterView& cluster) : cluster_(cluster) {}

  AdminResponse ask(const AdminRequest& inquiry, Duration timeout) override;
  ClusterStatus status();

 private:
  /// For each node. Without an inquiry, their tasks are left alone.
  std::vector<NodeResponse> ask_nodes(const std::vector<NodeAnnouncement>& nodes,
                                      const std::optional<AdminRequest>& inquiry, Duration timeout);
  void remember_counters(const NodeAnnouncement& node, const NodeResponse& reply);
  /// Counts each task as it last answered, so that no total falls while one is silent.
  void fill_totals(std::size_t tasks, AdminResponse& all);

  ClusterView& cluster_;
  std::mutex mutex_;
  std::map<std::uint64_t, TaskCounters> counters_;  ///< By task.
};

}  // namespace tidegate::cluster
