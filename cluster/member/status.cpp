#include "cluster/member/status.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/display_text.hpp"
#include "base/json.hpp"
#include "base/terminal_text.hpp"

namespace tidegate::cluster {
namespace {

double seconds(Duration span) {
  return std::chrono::duration<double>(span).count();
}

Json json_of(const NodeStatus& node) {
  return Json::object({{"name", node.name},
                       {"pid", node.pid},
                       {"address", node.address},
                       {"link", node.link},
                       {"status", name_of(node.state)},
                       {"alive", node.has_answered()},
                       {"tasks", Json::array(node.tasks)},
                       {"starting", Json::array(node.starting)},
                       {"unreachable_tasks", Json::array(node.unreachable_tasks)},
                       {"lag", node.has_answered() ? Json::fixed(seconds(node.lag), 3) : Json()},
                       {"held", node.held},
                       {"state_dir", node.state_directory},
                       {"state_bytes", node.state_bytes},
                       {"records", node.totals.records},
                       {"inbox_bytes", node.totals.inbox_bytes},
                       {"change_bytes", node.totals.change_bytes},
                       {"link_bytes", node.totals.link_bytes}});
}

}  // namespace

std::string_view name_of(NodeStatus::State state) {
  constexpr std::array<std::string_view, 4> names{"ready", "starting", "unreachable", "dead"};
  return names.at(static_cast<std::size_t>(state));
}

std::string list_tasks(const std::vector<std::uint64_t>& tasks) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < tasks.size(); first = ++last) {
    while (last + 1 < tasks.size() && tasks[last + 1] == tasks[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ", ", tasks[first]);
    if (last > first) text += fmt::format("-{}", tasks[last]);
  }
  return text.empty() ? "none" : text;
}

bool ClusterStatus::is_ready() const {
  std::vector<std::uint64_t> running;
  for (const NodeStatus& node : nodes) {
    if (node.state == NodeStatus::State::ready)
      running.insert(running.end(), node.tasks.begin(), node.tasks.end());
  }
  std::ranges::sort(running);
  return tasks > 0 && running.size() == tasks && std::ranges::adjacent_find(running) == running.end();
}

std::string ClusterStatus::json() const {
  const Json json = Json::object(
      {{"cluster", name}, {"ready", is_ready()}, {"tasks", tasks}, {"nodes", Json::array(nodes, json_of)}});
  return json.dump();
}

std::string ClusterStatus::text() const {
  if (nodes.empty()) return fmt::format("cluster {}: no node is running", name);
  TextTable table({"NODE", "PID", "ADDRESS", "STATUS", "LAG", "HELD", "TASKS", "STARTING", "CANNOT REACH"});
  const auto unless_none = [](const std::vector<std::uint64_t>& some) {
    return some.empty() ? "" : list_tasks(some);
  };
  for (const NodeStatus& node : nodes) {
    table.add({node.name, std::to_string(node.pid), node.address, std::string(name_of(node.state)),
               node.has_answered() ? display_duration(node.lag) : "",
               node.has_answered() ? std::to_string(node.held) : "", list_tasks(node.tasks),
               unless_none(node.starting), unless_none(node.unreachable_tasks)});
  }
  std::string text =
      fmt::format("cluster {}: {}\n{}", printable(name), is_ready() ? "ready" : "not ready", table.text());
  text.pop_back();
  return text;
}

}  // namespace tidegate::cluster
