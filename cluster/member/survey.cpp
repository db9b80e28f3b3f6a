#include "cluster/member/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <future>
#include <numeric>

#include "admin/server/metrics.hpp"
#include "base/log.hpp"
#include "base/time_text.hpp"
#include "runtime/monitor/inquiries.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;

Findings unavailable(std::string why) {
  return Findings::failed(Findings::Fault::unavailable, std::move(why));
}

std::string title_of(const NodeStatus& node) {
  return node.name == node.address ? "the node " + node.name
                                   : fmt::format("the node {} ({})", node.name, node.address);
}

Findings readiness(const NodeStatus& node) {
  Findings found;
  found.health.ready = node.state == NodeStatus::State::ready;
  if (found.health.ready) return found;
  found.health.why_not = node.starting.empty() ? "the group is dealing out the tasks"
                                               : "these tasks are starting: " + list_tasks(node.starting);
  return found;
}

NodeFacts facts_of(const NodeStatus& node) {
  NodeFacts facts{
      node.address,
      node.has_answered(),
      node.tasks,
      {{"name", node.name}, {"pid", std::to_string(node.pid)}, {"status", std::string(name_of(node.state))}}};
  if (!node.has_answered()) return facts;
  facts.details.push_back({"lag", format_duration(std::chrono::floor<std::chrono::milliseconds>(node.lag))});
  facts.details.push_back({"held", std::to_string(node.held)});
  if (!node.missed.empty()) facts.details.push_back({"cannot reach", list_tasks(node.missed)});
  return facts;
}

/// One part for each task that answered, and one for each reason why others did not.
void add_parts(const Announcement& node, Reply& reply, std::vector<Findings>& parts) {
  std::vector<std::uint64_t> silent;
  std::string why = "it does not answer";
  for (std::size_t index = 0; index < node.tasks.size(); ++index) {
    const bool has_replied = index < reply.findings.size();
    if (has_replied && reply.findings[index].fault != Findings::Fault::unavailable) {
      parts.push_back(std::move(reply.findings[index]));
      continue;
    }
    if (has_replied) why = reply.findings[index].error;
    silent.push_back(node.tasks[index]);
  }
  if (silent.empty()) return;
  parts.push_back(
      unavailable(fmt::format("nothing came from task{} {} on {}: {}", silent.size() == 1 ? "" : "s",
                              list_tasks(silent), title_of(reply.status), why)));
}

void name_nodes(std::vector<HeldTrigger>& held, const std::vector<Reply>& replies) {
  const auto place = [&](std::uint64_t task) {
    for (const Reply& reply : replies) {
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

std::vector<Findings> ask_each(const std::vector<LiveInspector*>& inspectors, const Inquiry& inquiry,
                               Duration patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  std::vector<std::future<Findings>> coming;
  coming.reserve(inspectors.size());
  for (LiveInspector* inspector : inspectors) {
    const auto promise = std::make_shared<std::promise<Findings>>();
    coming.push_back(promise->get_future());
    inspector->submit(inquiry, [promise](Findings found) { promise->set_value(std::move(found)); });
  }
  std::vector<Findings> all;
  all.reserve(coming.size());
  for (std::future<Findings>& one : coming)
    all.push_back(one.wait_until(deadline) == std::future_status::ready
                      ? one.get()
                      : unavailable("it is too busy to answer"));
  return all;
}

std::vector<Reply> Survey::ask_nodes(const std::vector<Announcement>& nodes,
                                     const std::optional<Inquiry>& inquiry, Duration patience) {
  const auto ask_one = [&](const Announcement& node) {
    try {
      const Question question = inquiry ? Question{node.tasks, *inquiry} : Question{};
      if (auto reply = cluster_.ask(node, question, patience)) return std::move(*reply);
    } catch (const std::exception& fault) {
      log_warning("cannot ask the node {}: {}", node.name, fault.what());
    }
    return Reply{{.name = node.name,
                  .pid = node.pid,
                  .address = node.address,
                  .link = node.link,
                  .tasks = node.tasks}};
  };
  std::vector<std::future<Reply>> coming;
  coming.reserve(nodes.size());
  for (const Announcement& node : nodes)
    coming.push_back(std::async(std::launch::async, ask_one, std::cref(node)));
  std::vector<Reply> replies;
  replies.reserve(coming.size());
  for (std::future<Reply>& one : coming) replies.push_back(one.get());
  return replies;
}

void Survey::remember_counters(const Announcement& node, const Reply& reply) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t index = 0; index < std::min(node.tasks.size(), reply.findings.size()); ++index) {
    // Replies can overtake each other, and a node that was frozen answers for tasks that have moved on.
    if (reply.findings[index].fault == Findings::Fault::none)
      counters_[node.tasks[index]].raise_to(Counters::of(reply.findings[index]));
  }
}

void Survey::fill_totals(std::size_t tasks, Findings& all) {
  const std::scoped_lock lock(mutex_);
  Counters totals;
  for (const auto& [task, counters] : counters_) totals.add(counters);
  totals.fill(all);
  if (counters_.size() < tasks) all.notes.emplace_back(http::incomplete_counters);
}

Findings Survey::ask(const Inquiry& inquiry, Duration patience) {
  if (inquiry.topic == Inquiry::Topic::ready) return readiness(cluster_.own_status());
  Surveyed::Outlook outlook = cluster_.outlook();
  // A node that is gone, and whose tasks have moved, must not slow every answer down.
  if (inquiry.topic != Inquiry::Topic::status)
    std::erase_if(outlook.nodes, [](const Announcement& node) { return node.tasks.empty(); });
  constexpr Duration longest = 24h;
  std::vector<Reply> replies =
      ask_nodes(outlook.nodes, for_each_part(inquiry),
                std::min(patience, longest) + std::clamp(inquiry.wait, Duration{0}, longest));
  std::vector<Findings> parts;
  std::vector<std::uint64_t> unowned(outlook.tasks);
  std::iota(unowned.begin(), unowned.end(), 0);
  for (std::size_t index = 0; index < replies.size(); ++index) {
    if (inquiry.topic == Inquiry::Topic::status) remember_counters(outlook.nodes[index], replies[index]);
    add_parts(outlook.nodes[index], replies[index], parts);
    for (const std::uint64_t task : outlook.nodes[index].tasks) std::erase(unowned, task);
  }
  if (!unowned.empty()) parts.push_back(unavailable("no node has these tasks now: " + list_tasks(unowned)));
  Findings all = merge(inquiry, std::move(parts));
  if (inquiry.topic == Inquiry::Topic::status && all.fault == Findings::Fault::none)
    fill_totals(outlook.tasks, all);
  if (inquiry.topic == Inquiry::Topic::why) name_nodes(all.held, replies);
  all.nodes.reserve(replies.size());
  for (const Reply& reply : replies) all.nodes.push_back(facts_of(reply.status));
  return all;
}

ClusterStatus Survey::status() {
  const Surveyed::Outlook outlook = cluster_.outlook();
  ClusterStatus status{outlook.cluster, outlook.tasks};
  status.nodes.reserve(outlook.nodes.size());
  for (Reply& reply : ask_nodes(outlook.nodes, std::nullopt, 1s))
    status.nodes.push_back(std::move(reply.status));
  return status;
}

}  // namespace tidegate::cluster
