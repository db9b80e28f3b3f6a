#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "base/time.hpp"

namespace tidegate::cluster {

/// What a node has read and sent since its process started.
struct NodeTotals {
  std::uint64_t records = 0;                        ///< Read from sources.
  std::uint64_t inbox_bytes = 0, change_bytes = 0;  ///< Written to the cluster's topics.
  std::uint64_t link_bytes = 0;                     ///< Sent to other nodes.
  TIDEGATE_FIELDS(records, inbox_bytes, change_bytes, link_bytes)
};

/// One node's entry in `cluster status`.
struct NodeStatus {
  enum class State : std::uint8_t { ready, starting, unreachable, dead };

  bool has_answered() const { return state == State::ready || state == State::starting; }

  std::string name;
  std::uint64_t pid = 0;
  std::string address, link, state_directory;
  State state = State::unreachable;
  std::vector<std::uint64_t> tasks;
  std::vector<std::uint64_t> starting;  ///< The assigned tasks that are not running yet.
  /// Other tasks that this node's tasks have sent asks to, and get no reply from.
  std::vector<std::uint64_t> unreachable_tasks;
  Duration lag{0};  ///< The greatest lag among the node's tasks.
  std::uint64_t held = 0, state_bytes = 0;
  NodeTotals totals;
  TIDEGATE_FIELDS(name, pid, address, link, state_directory, state, tasks, starting, unreachable_tasks, lag,
                  held, state_bytes, totals)
};

struct ClusterStatus {
  /// Whether each task runs on exactly one node that is ready.
  bool is_ready() const;
  std::string json() const;
  std::string text() const;

  std::string name;
  std::uint64_t tasks = 0;
  std::vector<NodeStatus> nodes;
  TIDEGATE_FIELDS(name, tasks, nodes)
};

/// Where a node serves its cluster's status: as JSON, and packed for the command line.
inline constexpr const char* status_path = "/v1/cluster";
inline constexpr const char* packed_status_path = "/v1/cluster/packed";

std::string_view name_of(NodeStatus::State state);
/// Formats sorted task numbers, such as `0-3, 7`, or `none`.
std::string list_tasks(const std::vector<std::uint64_t>& tasks);

}  // namespace tidegate::cluster
