#include "admin/server/node_routes.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include <memory>

#include "admin/console/commands.hpp"
#include "admin/console/response_json.hpp"
#include "admin/server/dashboard_routes.hpp"
#include "admin/server/erase_route.hpp"
#include "admin/server/finalize_route.hpp"
#include "admin/server/metrics.hpp"
#include "admin/server/remote_inspector.hpp"
#include "base/clock.hpp"
#include "base/json.hpp"
#include "base/time_text.hpp"
#include "runtime/monitor/admin_merge.hpp"

namespace tidegate::http {
namespace {

using Kind = AdminRequest::Kind;

constexpr Duration response_timeout = std::chrono::seconds{8};
constexpr Duration longest_wait = std::chrono::minutes{5};

AdminResponse ask(Inspector& inspector, const AdminRequest& admin_request) {
  if (admin_request.wait < Duration{0} || admin_request.wait > longest_wait)
    throw HttpError(400, fmt::format("wait: the longest is {}", format_duration(longest_wait)));
  return inspector.ask(admin_request, response_timeout);
}

AdminResponse unless_failed(AdminResponse response) {
  using Fault = AdminResponse::Fault;
  if (response.fault == Fault::none) return response;
  throw HttpError(response.fault == Fault::not_found ? 404
                  : response.fault == Fault::invalid ? 400
                                                     : 503,
                  response.error);
}

void add_look_up(Routes& routes, Inspector& inspector) {
  routes.get("/v1/features/*", [&inspector, &room = routes.waiting_room()](const Request& request) {
    static const console::CommandSpec spec{
        .kind = Kind::look_up,
        .argument = console::ArgumentKind::feature,
        .options = {"at", "wait", "max_age", "slice"},
        .usage = "/v1/features/NAME/KEY?at=TIME&wait=DURATION&max_age=DURATION"};
    const AdminRequest admin_request = console::make_command(spec, request.rest, request.query).request;
    const bool waits = admin_request.wait.count() > 0;
    if (waits && !room.try_acquire()) throw HttpError(429, "too many requests are waiting");
    const absl::Cleanup release = [&] {
      if (waits) room.release();
    };
    const AdminResponse response = unless_failed(ask(inspector, admin_request));
    if (!response.value) throw HttpError(503, "the node with this key did not answer");
    return Response{response.value->answer_json + '\n'};
  });
}

void add_commands(Routes& routes, Inspector& inspector) {
  for (const console::CommandSpec& spec : console::command_specs()) {
    // `tap` has no route, since it is a stream and not one response.
    if (spec.kind == Kind::tap) continue;
    const auto handler = [&inspector, &spec](const Request& request) {
      std::vector<std::string> arguments = request.rest;
      if (spec.kind != Kind::get && arguments.size() > 1)
        arguments = {fmt::format("{}", fmt::join(request.rest, "/"))};
      const AdminRequest admin_request =
          console::make_command(spec, std::move(arguments), request.query).request;
      return Response{console::response_json(unless_failed(ask(inspector, admin_request)), spec.members) +
                      '\n'};
    };
    const std::string path = fmt::format("/v1/{}/*", spec.name);
    if (AdminRequest{.kind = spec.kind}.is_mutating()) {
      routes.post(path, handler);
    } else {
      routes.get(path, handler);
    }
  }
  routes.post_query(admin_request_path, [&inspector](const Request& request) {
    AdminRequest admin_request;
    try {
      admin_request = unpack_admin_request(request.body);
    } catch (const Failure&) {
      throw HttpError(400, "this is not an inquiry of this version of tidegate");
    }
    if (admin_request.is_mutating()) request.check_change();
    AdminResponse response = ask(inspector, admin_request);
    if (!response.now.finite()) response.now = WallClock::system_date();
    return Response{pack(response), 200, "application/octet-stream"};
  });
}

}  // namespace

void add_node_routes(Routes& routes, Inspector& inspector) {
  routes.get("/ready", [&](const Request& /*request*/) {
    const AdminResponse response = ask(inspector, {.kind = Kind::ready});
    if (response.health.ready) return Response{Json::object({{"ready", true}}).dump() + '\n'};
    return error_response(503, response.error.empty() ? response.health.why_not : response.error);
  });
  routes.get("/metrics", [&](const Request& /*request*/) {
    return Response{metrics_text(ask(inspector, {.kind = Kind::status})), 200,
                    "text/plain; version=0.0.4; charset=utf-8"};
  });
  add_look_up(routes, inspector);
  add_commands(routes, inspector);
  add_erase_route(routes, inspector);
  add_finalize_route(routes, inspector);
  add_dashboard_routes(routes, inspector);
}

}  // namespace tidegate::http
