#include "cluster/member/cluster_inspector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <numeric>
#include <set>

#include "admin/server/metrics.hpp"
#include "base/keys.hpp"
#include "base/log.hpp"
#include "base/time_text.hpp"
#include "runtime/monitor/admin_merge.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;

AdminResponse unavailable(std::string why) {
  return AdminResponse::failed(AdminResponse::Fault::unavailable, std::move(why));
}

std::string title_of(const NodeStatus& node) {
  return node.name == node.address ? "the node " + node.name
                                   : fmt::format("the node {} ({})", node.name, node.address);
}

AdminResponse readiness(const NodeStatus& node) {
  AdminResponse response;
  response.health.ready = node.state == NodeStatus::State::ready;
  if (response.health.ready) return response;
  response.health.why_not = node.starting.empty() ? "the group is dealing out the tasks"
                                                  : "these tasks are starting: " + list_tasks(node.starting);
  return response;
}

NodeInfo info_of(const NodeStatus& node) {
  NodeInfo info{
      node.address,
      node.has_answered(),
      node.tasks,
      {{"name", node.name}, {"pid", std::to_string(node.pid)}, {"status", std::string(name_of(node.state))}}};
  if (!node.has_answered()) return info;
  info.details.push_back({"lag", format_duration(std::chrono::floor<std::chrono::milliseconds>(node.lag))});
  info.details.push_back({"held", std::to_string(node.held)});
  if (!node.unreachable_tasks.empty())
    info.details.push_back({"cannot reach", list_tasks(node.unreachable_tasks)});
  return info;
}

/// Adds the response of each task that gave one, and one `unavailable` response for all of the node's tasks
/// that did not.
void add_parts(const NodeAnnouncement& node, NodeResponse& reply, std::vector<AdminResponse>& parts) {
  std::vector<std::uint64_t> unresponsive;
  std::string why = "it does not answer";
  for (std::size_t index = 0; index < node.tasks.size(); ++index) {
    const bool has_replied = index < reply.responses.size();
    if (has_replied && reply.responses[index].fault != AdminResponse::Fault::unavailable) {
      parts.push_back(std::move(reply.responses[index]));
      continue;
    }
    if (has_replied) why = reply.responses[index].error;
    unresponsive.push_back(node.tasks[index]);
  }
  if (unresponsive.empty()) return;
  parts.push_back(
      unavailable(fmt::format("nothing came from task{} {} on {}: {}", unresponsive.size() == 1 ? "" : "s",
                              list_tasks(unresponsive), title_of(reply.status), why)));
}

/// Leaves only the tasks that have the keys of a trial's reads, and returns the others.
std::set<std::uint64_t> keep_tasks_of_keys(const TrialRound& round, ClusterView::Assignment& assignment) {
  std::set<std::uint64_t> others;
  for (std::uint64_t task = 0; !round.reads.empty() && task < assignment.tasks; ++task) others.insert(task);
  for (const TrialRead& read : round.reads) others.erase(shard_of(hash_text(read.key), assignment.tasks));
  for (NodeAnnouncement& node : assignment.nodes)
    std::erase_if(node.tasks, [&](std::uint64_t task) { return others.contains(task); });
  return others;
}

void name_nodes(std::vector<HeldTrigger>& held, const std::vector<NodeResponse>& replies) {
  const auto place = [&](std::uint64_t task) {
    for (const NodeResponse& reply : replies) {
      if (std::ranges::count(reply.status.tasks, task) == 0) continue;
      return fmt::format("task {} on {}{}", task, title_of(reply.status),
                         reply.status.has_answered() ? "" : ", which does not answer");
    }
    return fmt::format("task {}, which no node has now", task);
  };
  for (HeldTrigger& trigger : held) {
    for (HeldNeed& need : trigger.needs) {
      if (!trigger.task || !need.task || !need.answer_json.empty()) continue;
      if (!need.reason.empty()) need.reason += need.reason.ends_with('.') ? " " : ". ";
      need.reason += fmt::format("The trigger is held by {}, and the key is with {}.", place(*trigger.task),
                                 place(*need.task));
    }
  }
}

}  // namespace

std::vector<AdminResponse> ask_each(const std::vector<LiveInspector*>& inspectors,
                                    const AdminRequest& request, Duration timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  std::vector<std::future<AdminResponse>> futures;
  futures.reserve(inspectors.size());
  for (LiveInspector* inspector : inspectors) {
    const auto promise = std::make_shared<std::promise<AdminResponse>>();
    futures.push_back(promise->get_future());
    inspector->submit(request,
                      [promise](AdminResponse response) { promise->set_value(std::move(response)); });
  }
  std::vector<AdminResponse> all;
  all.reserve(futures.size());
  for (std::future<AdminResponse>& one : futures)
    all.push_back(one.wait_until(deadline) == std::future_status::ready
                      ? one.get()
                      : unavailable("it is too busy to answer"));
  return all;
}

std::vector<NodeResponse> ClusterInspector::ask_nodes(const std::vector<NodeAnnouncement>& nodes,
                                                      const std::optional<AdminRequest>& request,
                                                      Duration timeout) {
  const auto ask_one = [&](const NodeAnnouncement& node) {
    try {
      const NodeRequest node_request = request ? NodeRequest{node.tasks, *request} : NodeRequest{};
      if (auto reply = cluster_.request(node, node_request, timeout)) return std::move(*reply);
    } catch (const std::exception& fault) {
      log_warning("cannot ask the node {}: {}", node.name, fault.what());
    }
    return NodeResponse{{.name = node.name,
                         .pid = node.pid,
                         .address = node.address,
                         .link = node.link_address,
                         .tasks = node.tasks}};
  };
  std::vector<std::future<NodeResponse>> futures;
  futures.reserve(nodes.size());
  for (const NodeAnnouncement& node : nodes)
    futures.push_back(std::async(std::launch::async, ask_one, std::cref(node)));
  std::vector<NodeResponse> replies;
  replies.reserve(futures.size());
  for (std::future<NodeResponse>& one : futures) replies.push_back(one.get());
  return replies;
}

void ClusterInspector::remember_counters(const NodeAnnouncement& node, const NodeResponse& reply) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t index = 0; index < std::min(node.tasks.size(), reply.responses.size()); ++index) {
    // Keep the greater values: responses can overtake each other, and a node that was frozen responds for
    // tasks that have since moved.
    if (reply.responses[index].fault == AdminResponse::Fault::none)
      counters_[node.tasks[index]].raise_to(TaskCounters::of(reply.responses[index]));
  }
}

void ClusterInspector::fill_totals(std::size_t tasks, AdminResponse& all) {
  const std::scoped_lock lock(mutex_);
  TaskCounters totals;
  for (const auto& [task, counters] : counters_) totals.add(counters);
  totals.fill(all);
  if (counters_.size() < tasks) all.notes.emplace_back(http::incomplete_counters);
}

AdminResponse ClusterInspector::ask(const AdminRequest& request, Duration timeout) {
  if (request.kind == AdminRequest::Kind::ready) return readiness(cluster_.own_status());
  ClusterView::Assignment assignment = cluster_.assignment();
  const std::set<std::uint64_t> spared = keep_tasks_of_keys(request.trial, assignment);
  // Skip the nodes without tasks. One may be dead, and waiting for it would slow every response down.
  if (request.kind != AdminRequest::Kind::status)
    std::erase_if(assignment.nodes, [](const NodeAnnouncement& node) { return node.tasks.empty(); });
  constexpr Duration longest = 24h;
  std::vector<NodeResponse> replies =
      ask_nodes(assignment.nodes, request_for_parts(request),
                std::min(timeout, longest) + std::clamp(request.wait, Duration{0}, longest));
  std::vector<AdminResponse> parts;
  std::vector<std::uint64_t> unowned(assignment.tasks);
  std::iota(unowned.begin(), unowned.end(), 0);
  std::erase_if(unowned, [&](std::uint64_t task) { return spared.contains(task); });
  for (std::size_t index = 0; index < replies.size(); ++index) {
    if (request.kind == AdminRequest::Kind::status)
      remember_counters(assignment.nodes[index], replies[index]);
    add_parts(assignment.nodes[index], replies[index], parts);
    for (const std::uint64_t task : assignment.nodes[index].tasks) std::erase(unowned, task);
  }
  if (!unowned.empty()) parts.push_back(unavailable("no node has these tasks now: " + list_tasks(unowned)));
  AdminResponse all = merge(request, std::move(parts));
  if (request.kind == AdminRequest::Kind::status && all.fault == AdminResponse::Fault::none)
    fill_totals(assignment.tasks, all);
  if (request.kind == AdminRequest::Kind::why) name_nodes(all.held, replies);
  all.nodes.reserve(replies.size());
  for (const NodeResponse& reply : replies) all.nodes.push_back(info_of(reply.status));
  return all;
}

ClusterStatus ClusterInspector::status() {
  const ClusterView::Assignment assignment = cluster_.assignment();
  ClusterStatus status{assignment.cluster, assignment.tasks};
  status.nodes.reserve(assignment.nodes.size());
  for (NodeResponse& reply : ask_nodes(assignment.nodes, std::nullopt, 1s))
    status.nodes.push_back(std::move(reply.status));
  return status;
}

}  // namespace tidegate::cluster
