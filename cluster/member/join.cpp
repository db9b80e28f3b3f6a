#include "cluster/member/join.hpp"

#include <sys/resource.h>

#include "admin/server/node_routes.hpp"
#include "admin/server/repair_route.hpp"
#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/stop_request.hpp"
#include "cluster/member/member.hpp"
#include "cluster/member/stop_deadline.hpp"

namespace tidegate::cluster {
namespace {

/// Each task has its own clients, and each client some descriptors for every broker.
void allow_more_descriptors() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

void add_cluster_routes(http::Routes& routes, ClusterInspector& survey) {
  http::add_node_routes(routes, survey);
  add_repair_refusal(routes);
  routes.get(status_path,
             [&](const http::Request&) { return http::Response{survey.status().json() + "\n"}; });
  routes.get(packed_status_path, [&](const http::Request&) {
    return http::Response{.body = std::string(packed(survey.status()).view()),
                          .type = "application/octet-stream"};
  });
}

}  // namespace

void join(const Plan& plan, const JoinOptions& options,
          const std::function<std::unique_ptr<http::Server>()>& listen) {
  check_can_run_in_cluster(plan);
  const KafkaNames checked(options.cluster, plan.kafka);
  allow_more_descriptors();
  NodeDirectory home(options.run.state);
  const Waker signals;
  const std::jthread deadline = enforce_stop_deadline();
  const std::unique_ptr<http::Server> server = listen();
  std::string address;
  std::optional<http::Routes> meanwhile;
  if (server) {
    meanwhile.emplace(*server).get("/*", [](const http::Request&) {
      return http::error_response(503, "the node is joining its cluster");
    });
    server->start();
    const http::Address& own = server->address();
    const bool is_everywhere = own.host == "0.0.0.0" || own.host == "::";
    address = http::Address{is_everywhere ? options.links.advertise.host : own.host, own.port}.text();
  }

  std::optional<Member> member;
  try {
    member.emplace(plan, options, home, address);
  } catch (const RetriableError&) {
    if (is_stop_requested()) return;
    throw;
  }
  ClusterInspector survey(*member);
  std::optional<http::Routes> routes;
  if (server) add_cluster_routes(routes.emplace(*server), survey);
  meanwhile.reset();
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
