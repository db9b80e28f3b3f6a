#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "cluster/member/status.hpp"
#include "cluster/metadata/node_registry.hpp"
#include "cluster/task/task_counters.hpp"
#include "runtime/monitor/live_inspector.hpp"

// Any node can show the whole cluster: it forwards an admin request to every task, and merges the responses.
namespace tidegate::cluster {

/// An admin request for some of a node's tasks. With no tasks, it asks only for the node's status.
struct NodeRequest {
  std::vector<std::uint64_t> tasks;
  AdminRequest request;
  TIDEGATE_FIELDS(tasks, request)
};

struct NodeResponse {
  NodeStatus status;
  std::vector<AdminResponse> responses;  ///< One for each task of the request.
  TIDEGATE_FIELDS(status, responses)
};

/// What a ClusterInspector needs of its node: who runs which tasks, and a way to reach them. Any thread may
/// use it.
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
  /// Returns nothing if the node does not respond in time.
  virtual std::optional<NodeResponse> request(const NodeAnnouncement& node, const NodeRequest& node_request,
                                              Duration timeout) = 0;
};

/// Submits the request to all inspectors at once. One that takes longer than `timeout` gives an `unavailable`
/// response.
std::vector<AdminResponse> ask_each(const std::vector<LiveInspector*>& inspectors,
                                    const AdminRequest& request, Duration timeout);

/// The Inspector of a whole cluster. It sends each request to every task, merges the responses, and names the
/// nodes that did not respond. `ready` is answered by this node alone, and a trial's reads go only to the
/// tasks that have their keys. Any thread may use it.
class ClusterInspector final : public Inspector {
 public:
  /// The cluster must outlive it.
  explicit ClusterInspector(ClusterView& cluster) : cluster_(cluster) {}

  AdminResponse ask(const AdminRequest& request, Duration timeout) override;
  ClusterStatus status();

 private:
  /// Returns a response for each node. Without a request, the nodes give only their status, and do not
  /// disturb their tasks.
  std::vector<NodeResponse> ask_nodes(const std::vector<NodeAnnouncement>& nodes,
                                      const std::optional<AdminRequest>& request, Duration timeout);
  void remember_counters(const NodeAnnouncement& node, const NodeResponse& reply);
  /// Sums the last known counters of each task, so that no total falls while a task is unreachable.
  void fill_totals(std::size_t tasks, AdminResponse& all);

  ClusterView& cluster_;
  std::mutex mutex_;
  std::map<std::uint64_t, TaskCounters> counters_;  ///< By task.
};

}  // namespace tidegate::cluster
