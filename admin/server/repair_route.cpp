#include "admin/server/repair_route.hpp"

#include "base/pack_fields.hpp"
#include "runtime/repair/repairs.hpp"

namespace tidegate {
namespace {

constexpr std::string_view path = "/v1/repair";
constexpr int unavailable = 503;

RepairRequest read_request(const http::Request& request) {
  request.allow_only({});
  try {
    auto asked = unpacked<RepairRequest>(request.body);
    if (asked.step <= RepairStep::discard) return asked;
  } catch (const Failure& failure) {
    throw UsageError(std::string("this is no request of `tidegate repair`: ") + failure.what());
  }
  throw UsageError("this node does not know that step of a repair");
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

void add_repair_refusal(http::Routes& routes) {
  routes.post(path, [](const http::Request& request) {
    const RepairRequest asked = read_request(request);
    return respond({.source = asked.source, .slice = asked.slice, .refusal = no_repair_in_cluster});
  });
}

RepairReport send_repair_request(const http::NodeClient& node, const RepairRequest& request) {
  return unpacked<RepairReport>(node.body_of(node.post(path, std::string(packed(request).view()))));
}

}  // namespace tidegate
