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

struct Started {
  std::size_t node = 0;
  pid_t pid = 0;
  std::size_t log_start = 0;
};

std::vector<pid_t> residents(const ClusterFolder& folder) {
  std::vector<pid_t> processes;
  for (const std::size_t node : folder.nodes()) {
    if (const std::uint64_t pid = NodeDirectory::lock_holder(folder.directory_of(node)))
      processes.push_back(static_cast<pid_t>(pid));
  }
  return processes;
}

/// The same for one pipeline file wherever it is launched from, so that a new folder decides nothing twice.
std::string default_name(const Plan& plan) {
  const std::string name = kafka::name_or_default(plan, "group.id");
  return kafka::is_topic_name(name + "-changes") ? name : fmt::format("tidegate-{:016x}", hash_text(name));
}

ClusterFolder::Settings choose_settings(const Plan& plan, const UpOptions& options,
                                        const ClusterFolder& folder) {
  ClusterFolder::Settings settings =
      folder.settings().value_or(ClusterFolder::Settings{default_name(plan), "1s"});
  if (!options.name.empty() && options.name != settings.name && !residents(folder).empty()) {
    throw UsageError(fmt::format("the cluster `{}` is running in {}; stop it, or give --dir another folder",
                                 settings.name, options.folder.string()));
  }
  if (!options.name.empty()) settings.name = options.name;
  if (!options.checkpoint_every.empty()) settings.checkpoint_every = options.checkpoint_every;
  const KafkaNames checked(settings.name, plan.kafka);
  return settings;
}

Started start(std::size_t node, const Plan& plan, const UpOptions& options, const ClusterFolder& folder,
              const ClusterFolder::Settings& settings) {
  std::vector<std::string> arguments{"run",
                                     std::filesystem::absolute(plan.file),
                                     "--cluster=" + settings.name,
                                     "--name",
                                     ClusterFolder::name_of(node),
                                     "--state",
                                     folder.directory_of(node),
                                     "--listen",
                                     "127.0.0.1:0",
                                     "--checkpoint-every",
                                     settings.checkpoint_every};
  if (options.tasks) arguments.insert(arguments.end(), {"--tasks", std::to_string(*options.tasks)});
  if (options.allow_state_loss) arguments.emplace_back(state_loss_flag);
  const std::size_t log_start = read_file(folder.log_of(node)).size();
  return {node, start_detached(std::move(arguments), folder.log_of(node)), log_start};
}

void throw_if_ended(const Started& one, const ClusterFolder& folder) {
  const std::optional<int> status = exit_status(one.pid);
  if (!status) return;
  std::string said = read_file(folder.log_of(one.node));
  said.erase(0, one.log_start);
  absl::StripAsciiWhitespace(&said);
  const std::string text =
      fmt::format("{} ended with status {}:\n{}", ClusterFolder::name_of(one.node), *status, said);
  if (*status == 2) throw UsageError(text);
  throw Failure(text);
}

/// The group deals evenly, so until it has, some node has not been taken in yet.
bool is_up(const ClusterStatus& status, const std::vector<Started>& started) {
  std::size_t fewest = status.tasks, most = 0;
  for (const NodeStatus& node : status.nodes) {
    if (node.state == State::starting) return false;
    if (node.state != State::ready) continue;
    fewest = std::min(fewest, node.tasks.size());
    most = std::max(most, node.tasks.size());
  }
  const auto is_ready = [&](const Started& one) {
    return std::ranges::any_of(status.nodes, [&](const NodeStatus& node) {
      return std::cmp_equal(node.pid, one.pid) && node.state == State::ready;
    });
  };
  return status.is_ready() && most <= fewest + 1 && std::ranges::all_of(started, is_ready);
}

ClusterStatus await_up(const UpOptions& options, const ClusterFolder& folder,
                       const std::vector<Started>& started) {
  constexpr auto longest = 10min;
  ClusterStatus status;
  const bool is_ready = retry(Deadline(longest), Backoff(100ms, 100ms), [&] {
    for (const Started& one : started) throw_if_ended(one, folder);
    status = local_status(options.folder);
    return is_up(status, started);
  });
  if (is_ready) return status;
  throw Failure(fmt::format("the cluster is not ready after {} minutes; see the logs in {}\n{}",
                            longest.count(), options.folder.string(), status.text()));
}

std::optional<ClusterStatus> ask_any_node(const ClusterFolder& folder) {
  for (const std::size_t node : folder.nodes()) {
    const auto card = NodeDirectory::read_process_info(folder.directory_of(node));
    if (!card || card->pid != NodeDirectory::lock_holder(folder.directory_of(node))) continue;
    try {
      return request_status(
          {http::parse_address(card->address, "a node's address"), http::find_token("", ""), 4s});
    } catch (const Failure& fault) {
      log_debug("{}", fault.what());
    }
  }
  return std::nullopt;
}

}  // namespace

ClusterStatus start_local_cluster(const Plan& plan, const UpOptions& options) {
  constexpr std::size_t usual_nodes = 3;
  check_can_run_in_cluster(plan);
  const ClusterFolder folder(options.folder);
  const std::optional<ClusterFolder::Settings> before = folder.settings();
  const ClusterFolder::Settings settings = choose_settings(plan, options, folder);
  folder.save(settings);
  const std::vector<std::size_t> known = folder.nodes();
  const std::size_t count = options.nodes.value_or(known.empty() ? usual_nodes : known.back());
  std::vector<Started> started;
  try {
    for (std::size_t node = 1; node <= count; ++node) {
      if (NodeDirectory::lock_holder(folder.directory_of(node)) == 0)
        started.push_back(start(node, plan, options, folder, settings));
    }
    return await_up(options, folder, started);
  } catch (const std::exception&) {
    std::vector<pid_t> processes(started.size());
    std::ranges::transform(started, processes.begin(), &Started::pid);
    stop_processes(std::move(processes));
    // A mistyped name must not become the one that the next `up` takes.
    if (before) folder.save(*before);
    throw;
  }
}

std::size_t stop_local_cluster(const std::filesystem::path& path) {
  const ClusterFolder folder(path);
  folder.require_settings();
  const std::vector<pid_t> processes = residents(folder);
  stop_processes(processes);
  return processes.size();
}

ClusterStatus request_status(const http::NodeClient& node) {
  http::Response response = node.get(packed_status_path);
  if (response.status == 404)
    throw Failure(fmt::format("the node at {} is not in a cluster", node.address.text()));
  return unpacked<ClusterStatus>(node.body_of(std::move(response)));
}

ClusterStatus local_status(const std::filesystem::path& path) {
  const ClusterFolder folder(path);
  const std::string name = folder.require_settings().name;
  ClusterStatus status = ask_any_node(folder).value_or(ClusterStatus{name});
  // What only this machine knows: which of the silent nodes are dead, and those that have not joined.
  for (const std::size_t number : folder.nodes()) {
    const std::filesystem::path home = folder.directory_of(number);
    const std::uint64_t resident = NodeDirectory::lock_holder(home);
    const auto card = NodeDirectory::read_process_info(home);
    const std::string node_name = ClusterFolder::name_of(number);
    bool is_listed = false;
    for (NodeStatus& node : status.nodes) {
      if (node.name != node_name || (node.has_answered() && node.pid != resident)) continue;
      node.state_directory = home;
      if (node.pid != resident) node.state = State::dead;
      is_listed = is_listed || resident == 0 || node.pid == resident;
    }
    if (is_listed || (resident == 0 && !card)) continue;
    const NodeDirectory::ProcessInfo own = resident == 0 || (card && card->pid == resident)
                                               ? card.value_or(NodeDirectory::ProcessInfo{})
                                               : NodeDirectory::ProcessInfo{resident};
    status.nodes.push_back({.name = node_name,
                            .pid = own.pid,
                            .address = own.address,
                            .state_directory = home,
                            .state = resident == 0 ? State::dead : State::unreachable});
  }
  return status;
}

}  // namespace tidegate::cluster
