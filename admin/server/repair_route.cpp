#include "admin/server/repair_route.hpp"

#include <thread>
#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/retry.hpp"
#include "runtime/monitor/inspector.hpp"
#include "runtime/repair/repair_goal.hpp"

namespace tidegate {
namespace {

constexpr std::string_view path = "/v1/repair";
constexpr int unavailable = 503;

RepairRequest read_request(const http::Request& request) {
  request.allow_only({});
  try {
    auto asked = unpacked<RepairRequest>(request.body);
    if (asked.step <= RepairStep::diff) return asked;
  } catch (const Failure& failure) {
    throw UsageError(std::string("this is no request of `tidegate repair`: ") + failure.what());
  }
  throw UsageError("this node does not know that step of a repair");
}

/// The report, and whether it has yet to show the outcome of the last step.
std::pair<RepairReport, bool> ask_tasks(Inspector& cluster, const RepairRequest& request) {
  const AdminResponse response =
      cluster.ask({.kind = AdminRequest::Kind::repair, .name = std::string(packed(request).view())},
                  std::chrono::minutes{1});
  std::optional<RepairReport> report;
  std::vector<KeyComparison> keys;
  std::string refusal;
  for (const auto& [task, bytes] : response.repairs) {
    auto part = unpacked<RepairReport>(bytes);
    keys.insert(keys.end(), part.keys.begin(), part.keys.end());
    if (request.step == RepairStep::diff && refusal.empty()) refusal = part.refusal;
    if (task == coordinating_task) report = std::move(part);
  }
  const bool lacks_key =
      report && report->refusal.empty() && request.step == RepairStep::compare && keys.empty();
  if (!report || lacks_key || (request.step == RepairStep::diff && !response.notes.empty()))
    throw http::HttpError(unavailable, response.notes.empty() ? "a task is not ready for this step; try again"
                                                              : response.notes.front());
  if (request.step == RepairStep::diff) {
    if (report->refusal.empty()) report->refusal = refusal;
    std::ranges::sort(keys, {}, [](const KeyComparison& key) {
      return std::tie(key.is_window, key.feature, key.key, key.live_time);
    });
  }
  report->keys = std::move(keys);
  return {std::move(*report), response.total > 0};
}

http::Response respond(const RepairReport& report) {
  return {.body = std::string(packed(report).view()), .type = "application/octet-stream"};
}

}  // namespace

void add_repair_route(http::Routes& routes, RepairRequestQueue& requests) {
  routes.post(path, [&requests](const http::Request& request) {
    std::future<RepairReport> reply = requests.submit(read_request(request));
    while (reply.wait_for(std::chrono::milliseconds{100}) != std::future_status::ready) {
      if (request.is_cancelled()) throw http::HttpError(unavailable, "the node is stopping");
    }
    try {
      return respond(reply.get());
    } catch (const std::future_error&) {
      throw http::HttpError(unavailable, "the node is starting or stopping");
    }
  });
}

void add_repair_route(http::Routes& routes, Inspector& cluster) {
  routes.post(path, [&cluster](const http::Request& request) {
    using namespace std::chrono_literals;
    RepairRequest asked = read_request(request);
    const RepairStep step = asked.step;
    auto [report, is_pending] = ask_tasks(cluster, asked);
    if (!is_pending || !report.refusal.empty() || step == RepairStep::start || is_query(step))
      return respond(report);
    asked.step = RepairStep::status;
    for (Backoff backoff(5ms, 200ms); is_pending && !request.is_cancelled();) {
      std::this_thread::sleep_for(backoff.next());
      try {
        std::tie(report, is_pending) = ask_tasks(cluster, asked);
      } catch (const http::HttpError& error) {
        log_debug("a repair waits for its first task: {}", error.what());
      }
    }
    if (is_pending)
      throw http::HttpError(unavailable, "the node is stopping; the step goes on, so see `repair status`");
    if (step == RepairStep::swap && report.state == RepairState::refused)
      report.refusal = describe_refused_swap(report);
    if (!report.failure.empty()) report.refusal = report.failure;
    return respond(report);
  });
}

RepairReport send_repair_request(const http::NodeClient& node, const RepairRequest& request) {
  return unpacked<RepairReport>(node.body_of(node.change(path, std::string(packed(request).view()))));
}

}  // namespace tidegate
