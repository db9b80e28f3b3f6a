#include "cluster/launch/local_cluster.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "base/keys.hpp"
#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/retry.hpp"
#include "cluster/kafka/kafka_names.hpp"
#include "cluster/launch/cluster_folder.hpp"
#include "cluster/launch/processes.hpp"
#include "cluster/member/node_directory.hpp"
#include "cluster/metadata/definition.hpp"
#include "cluster/small_files.hpp"
#include "connectors/kafka/settings.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;
using State = NodeStatus::State;

struct StartedNode {
  std::size_t node = 0;
  pid_t pid = 0;
  std::size_t log_start = 0;
};

std::vector<pid_t> running_processes(const ClusterFolder& folder) {
  std::vector<pid_t> processes;
  for (const std::size_t node : folder.nodes()) {
    if (const std::uint64_t pid = NodeDirectory::lock_holder(folder.directory_of(node)))
      processes.push_back(static_cast<pid_t>(pid));
  }
  return processes;
}

/// A pipeline file gets the same name wherever it is launched from. So a launch in a new folder resumes the
/// cluster, and decides no trigger twice.
std::string default_name(const Plan& plan) {
  const std::string name = kafka::name_or_default(plan, "group.id");
  return kafka::is_topic_name(name + "-changes") ? name : fmt::format("tidegate-{:016x}", hash_text(name));
}

ClusterFolder::Settings choose_settings(const Plan& plan, const UpOptions& options,
                                        const ClusterFolder& folder) {
  ClusterFolder::Settings settings =
      folder.settings().value_or(ClusterFolder::Settings{default_name(plan), "1s"});
  if (!options.name.empty() && options.name != settings.name && !running_processes(folder).empty()) {
    throw UsageError(fmt::format("the cluster `{}` is running in {}; stop it, or give --dir another folder",
                                 settings.name, options.folder.string()));
  }
  if (!options.name.empty()) settings.name = options.name;
  if (!options.checkpoint_every.empty()) settings.checkpoint_every = options.checkpoint_every;
  if (!options.ports.empty()) settings.ports = options.ports;
  if (!options.link_ports.empty()) settings.link_ports = options.link_ports;
  const KafkaNames checked(settings.name, plan.kafka);
  return settings;
}

StartedNode start(std::size_t node, const Plan& plan, const UpOptions& options, const ClusterFolder& folder,
                  const ClusterFolder::Settings& settings) {
  const auto address_in = [&](const std::vector<std::uint16_t>& ports) {
    return fmt::format("127.0.0.1:{}", node <= ports.size() ? ports[node - 1] : 0);
  };
  std::vector<std::string> arguments{"run",
                                     std::filesystem::absolute(plan.file),
                                     "--cluster=" + settings.name,
                                     "--name",
                                     ClusterFolder::name_of(node),
                                     "--state",
                                     folder.directory_of(node),
                                     "--listen",
                                     address_in(settings.ports),
                                     "--checkpoint-every",
                                     settings.checkpoint_every};
  if (node <= settings.link_ports.size())
    arguments.insert(arguments.end(), {"--advertise", address_in(settings.link_ports)});
  if (options.tasks) arguments.insert(arguments.end(), {"--tasks", std::to_string(*options.tasks)});
  if (options.allow_state_loss) arguments.emplace_back(state_loss_flag);
  const std::size_t log_start = read_file(folder.log_of(node)).size();
  return {node, start_detached(std::move(arguments), folder.log_of(node)), log_start};
}

void throw_if_ended(const StartedNode& one, const ClusterFolder& folder) {
  const std::optional<int> status = exit_status(one.pid);
  if (!status) return;
  std::string log_text = read_file(folder.log_of(one.node));
  log_text.erase(0, one.log_start);
  absl::StripAsciiWhitespace(&log_text);
  const std::string text =
      fmt::format("{} ended with status {}:\n{}", ClusterFolder::name_of(one.node), *status, log_text);
  if (*status == 2) throw UsageError(text);
  throw Failure(text);
}

/// The group assigns tasks evenly, so an uneven assignment means that some node has yet to join.
bool is_up(const ClusterStatus& status, const std::vector<StartedNode>& started) {
  std::size_t fewest = status.tasks, most = 0;
  for (const NodeStatus& node : status.nodes) {
    if (node.state == State::starting) return false;
    if (node.state != State::ready) continue;
    fewest = std::min(fewest, node.tasks.size());
    most = std::max(most, node.tasks.size());
  }
  const auto is_ready = [&](const StartedNode& one) {
    return std::ranges::any_of(status.nodes, [&](const NodeStatus& node) {
      return std::cmp_equal(node.pid, one.pid) && node.state == State::ready;
    });
  };
  return status.is_ready() && most <= fewest + 1 && std::ranges::all_of(started, is_ready);
}

ClusterStatus await_up(const UpOptions& options, const ClusterFolder& folder,
                       const std::vector<StartedNode>& started) {
  constexpr auto longest = 10min;
  ClusterStatus status;
  const bool is_ready = retry(Deadline(longest), Backoff(100ms, 100ms), [&] {
    for (const StartedNode& one : started) throw_if_ended(one, folder);
    status = local_status(options.folder);
    return is_up(status, started);
  });
  if (is_ready) return status;
  throw Failure(fmt::format("the cluster is not ready after {} minutes; see the logs in {}\n{}",
                            longest.count(), options.folder.string(), status.text()));
}

std::optional<std::pair<http::Address, ClusterStatus>> ask_any_node(const ClusterFolder& folder) {
  for (const std::size_t node : folder.nodes()) {
    const auto info = NodeDirectory::read_process_info(folder.directory_of(node));
    if (!info || info->pid != NodeDirectory::lock_holder(folder.directory_of(node))) continue;
    try {
      const http::Address address = http::parse_address(info->address, "a node's address");
      return std::pair(address, request_status({address, http::find_token("", ""), 4s, nullptr,
                                                http::find_admin_token("")}));
    } catch (const Failure& fault) {
      log_debug("{}", fault.what());
    }
  }
  return std::nullopt;
}

}  // namespace

ClusterStatus start_local_cluster(const Plan& plan, const UpOptions& options) {
  constexpr std::size_t default_nodes = 3;
  check_can_run_in_cluster(plan);
  const ClusterFolder folder(options.folder);
  const std::optional<ClusterFolder::Settings> before = folder.settings();
  const ClusterFolder::Settings settings = choose_settings(plan, options, folder);
  const std::vector<std::size_t> known = folder.nodes();
  const std::size_t unless_said = !options.ports.empty() ? options.ports.size()
                                  : known.empty()        ? default_nodes
                                                         : known.back();
  const std::size_t count = options.nodes.value_or(unless_said);
  for (const auto* ports : {&options.ports, &options.link_ports}) {
    if (!ports->empty() && ports->size() != count)
      throw UsageError(fmt::format("give one port for each of the {} nodes", count));
  }
  folder.save(settings);
  std::vector<StartedNode> started;
  try {
    for (std::size_t node = 1; node <= count; ++node) {
      if (NodeDirectory::lock_holder(folder.directory_of(node)) == 0)
        started.push_back(start(node, plan, options, folder, settings));
    }
    return await_up(options, folder, started);
  } catch (const std::exception&) {
    std::vector<pid_t> processes(started.size());
    std::ranges::transform(started, processes.begin(), &StartedNode::pid);
    stop_processes(std::move(processes));
    // Restore the settings, so that the next `up` does not inherit a mistyped name.
    if (before) folder.save(*before);
    throw;
  }
}

std::size_t stop_local_cluster(const std::filesystem::path& path) {
  const ClusterFolder folder(path);
  folder.require_settings();
  const std::vector<pid_t> processes = running_processes(folder);
  stop_processes(processes);
  return processes.size();
}

ClusterStatus request_status(const http::NodeClient& node) {
  HttpResponse response = node.get(packed_status_path);
  if (response.status == 404)
    throw Failure(fmt::format("the node at {} is not in a cluster", node.address.text()));
  return unpacked<ClusterStatus>(node.body_of(std::move(response)));
}

http::Address find_running_node(const std::filesystem::path& path) {
  const ClusterFolder folder(path);
  folder.require_settings();
  const auto answer = ask_any_node(folder);
  if (!answer)
    throw Failure(
        fmt::format("no node in {} answers; start the cluster with the pipeline that it has", path.string()));
  return answer->first;
}

ClusterStatus local_status(const std::filesystem::path& path) {
  const ClusterFolder folder(path);
  const std::string name = folder.require_settings().name;
  const auto answer = ask_any_node(folder);
  ClusterStatus status = answer ? answer->second : ClusterStatus{name};
  // Only this machine can tell which unreachable nodes are dead, and which nodes have not joined yet.
  for (const std::size_t number : folder.nodes()) {
    const std::filesystem::path directory = folder.directory_of(number);
    const std::uint64_t holder = NodeDirectory::lock_holder(directory);
    const auto info = NodeDirectory::read_process_info(directory);
    const std::string node_name = ClusterFolder::name_of(number);
    bool is_listed = false;
    for (NodeStatus& node : status.nodes) {
      if (node.name != node_name || (node.has_answered() && node.pid != holder)) continue;
      node.state_directory = directory;
      if (node.pid != holder) node.state = State::dead;
      is_listed = is_listed || holder == 0 || node.pid == holder;
    }
    if (is_listed || (holder == 0 && !info)) continue;
    const NodeDirectory::ProcessInfo own = holder == 0 || (info && info->pid == holder)
                                               ? info.value_or(NodeDirectory::ProcessInfo{})
                                               : NodeDirectory::ProcessInfo{holder};
    status.nodes.push_back({.name = node_name,
                            .pid = own.pid,
                            .address = own.address,
                            .state_directory = directory,
                            .state = holder == 0 ? State::dead : State::unreachable});
  }
  return status;
}

}  // namespace tidegate::cluster
