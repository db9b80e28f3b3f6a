#include "cluster/member/join.hpp"

#include <sys/resource.h>

#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "admin/server/node_routes.hpp"
#include "admin/server/repair_route.hpp"
#include "admin/server/trigger_route.hpp"
#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/stop_request.hpp"
#include "cluster/member/apply.hpp"
#include "cluster/member/member.hpp"

namespace tidegate::cluster {
namespace {

/// Each task has its own Kafka clients, and each client needs several descriptors for every broker.
void allow_more_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

/// While the returned thread lives, a process that takes too long to stop after a signal is ended, with
/// status 0. Some of librdkafka's calls cannot be interrupted, and wait minutes for brokers that are down.
/// Nothing is lost, since a node may be killed at any moment.
[[nodiscard]] std::jthread enforce_stop_deadline() {
  return std::jthread([](const std::stop_token& cancelled) {
    // This stays within the 30 seconds that Kubernetes and `cluster down` allow.
    constexpr std::chrono::seconds allowed{20};
    std::mutex mutex;
    std::condition_variable_any idle;
    std::unique_lock lock(mutex);
    const auto outlasts = [&](std::chrono::milliseconds time) {
      return !idle.wait_for(lock, cancelled, time, [&] { return cancelled.stop_requested(); });
    };
    while (!is_stop_requested()) {
      if (!outlasts(std::chrono::milliseconds{500})) return;
    }
    if (!outlasts(allowed)) return;
    log_warning(
        "stopping has taken {} s, so this node ends as it is. The next owners of its tasks go on from their "
        "last commits.",
        allowed.count());
    std::_Exit(EXIT_SUCCESS);
  });
}

void add_cluster_routes(http::Routes& routes, ClusterInspector& inspector) {
  http::add_node_routes(routes, inspector);
  add_repair_route(routes, inspector);
  routes.get(status_path,
             [&](const http::Request&) { return http::Response{inspector.status().json() + "\n"}; });
  routes.get(packed_status_path, [&](const http::Request&) {
    return http::Response{.body = std::string(packed(inspector.status()).view()),
                          .type = "application/octet-stream"};
  });
}

}  // namespace

void join(const Plan& plan, const JoinOptions& options,
          const std::function<std::unique_ptr<http::Server>()>& listen) {
  check_can_run_in_cluster(plan);
  const KafkaNames checked(options.cluster, plan.kafka);
  allow_more_descriptors();
  NodeDirectory directory(options.run.state);
  const Waker signals;
  const std::jthread deadline = enforce_stop_deadline();
  const std::unique_ptr<http::Server> server = listen();
  std::string address;
  std::optional<http::Routes> joining_routes;
  if (server) {
    joining_routes.emplace(*server).get("/*", [](const http::Request&) {
      return http::error_response(503, "the node is joining its cluster");
    });
    server->start();
    const http::Address& own = server->address();
    const bool is_everywhere = own.host == "0.0.0.0" || own.host == "::";
    address = http::Address{is_everywhere ? options.links.advertise.host : own.host, own.port}.text();
    if (own.has_tls) address.insert(0, "https://");
  }

  std::optional<Member> member;
  try {
    member.emplace(plan, options, directory, address);
  } catch (const RetriableError&) {
    if (is_stop_requested()) return;
    throw;
  }
  ClusterInspector inspector(*member);
  Trials trials(inspector, /*reads_stores=*/true);
  member->on_change = [&](const Member::Pipeline& pipeline) {
    trials.use(pipeline.plan, pipeline.changes.size());
  };
  member->on_change(*member->pipeline());
  std::optional<http::Routes> routes;
  if (server) {
    add_cluster_routes(routes.emplace(*server), inspector);
    add_apply_route(*routes, *member, inspector);
    http::add_trigger_route(*routes, trials);
  }
  joining_routes.reset();
  member->run();
  log_info("leaving the cluster `{}`", options.cluster);
}

void check_join(const Plan& plan, const std::string& state, const std::string& cluster,
                bool allow_state_loss) {
  check_can_run_in_cluster(plan);
  if (!state.empty()) NodeDirectory::check(state);
  const std::string name =
      cluster.empty() && !state.empty() ? NodeDirectory::read_cluster_name(state) : cluster;
  if (name.empty()) {
    throw Failure(fmt::format(
        "{} is the folder of a cluster's node, and does not say which cluster: pass --cluster NAME", state));
  }
  const MetadataTopic checked(plan, KafkaNames(name, plan.kafka),
                              {.allow_state_loss = allow_state_loss, .check_only = true}, is_stop_requested);
}

}  // namespace tidegate::cluster
