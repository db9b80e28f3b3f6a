#include "admin/server/node_routes.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <memory>
#include <semaphore>

#include "admin/console/commands.hpp"
#include "admin/console/findings_json.hpp"
#include "admin/dashboard/dashboard_files.hpp"
#include "admin/server/listener.hpp"
#include "admin/server/metrics.hpp"
#include "admin/server/outcome_history.hpp"
#include "admin/server/remote_inspector.hpp"
#include "base/clock.hpp"
#include "base/time_text.hpp"
#include "runtime/monitor/inquiries.hpp"

namespace tidegate::http {
namespace {

using Topic = Inquiry::Topic;

constexpr Duration patience = std::chrono::seconds{8};
constexpr Duration longest_wait = std::chrono::minutes{5};

Findings ask(Inspector& inspector, const Inquiry& inquiry) {
  if (inquiry.wait < Duration{0} || inquiry.wait > longest_wait)
    throw Refusal(400, fmt::format("wait: the longest is {}", format_duration(longest_wait)));
  return inspector.ask(inquiry, patience);
}

Findings unless_failed(Findings found) {
  using Fault = Findings::Fault;
  if (found.fault == Fault::none) return found;
  throw Refusal(found.fault == Fault::not_found ? 404
                : found.fault == Fault::invalid ? 400
                                                : 503,
                found.error);
}

void add_look_up(Routes& routes, Inspector& inspector) {
  // Look-ups that wait must leave connections for the operator and for Prometheus.
  const auto places = std::make_shared<std::counting_semaphore<>>(Listener::max_connections * 3 / 4);
  routes.get("/v1/features/*", [&inspector, places](const Request& request) {
    static const console::CommandForm form{
        .topic = Topic::look_up,
        .argument = console::Names::feature,
        .options = {"at", "wait", "max_age", "slice"},
        .usage = "/v1/features/NAME/KEY?at=TIME&wait=DURATION&max_age=DURATION"};
    const Inquiry inquiry = console::make_command(form, request.rest, request.query).inquiry;
    const bool waits = inquiry.wait.count() > 0;
    if (waits && !places->try_acquire()) throw Refusal(429, "too many look-ups are waiting");
    const std::unique_ptr<std::counting_semaphore<>, void (*)(std::counting_semaphore<>*)> place(
        waits ? places.get() : nullptr, [](std::counting_semaphore<>* taken) { taken->release(); });
    const Findings found = unless_failed(ask(inspector, inquiry));
    if (!found.value) throw Refusal(503, "the node with this key did not answer");
    return Response{found.value->answer_json + '\n'};
  });
}

void add_commands(Routes& routes, Inspector& inspector) {
  for (const console::CommandForm& form : console::command_forms()) {
    // It is not one answer, but a stream.
    if (form.topic == Topic::tap) continue;
    const auto handler = [&inspector, &form](const Request& request) {
      std::vector<std::string> arguments = request.rest;
      if (form.topic != Topic::get && arguments.size() > 1)
        arguments = {fmt::format("{}", fmt::join(request.rest, "/"))};
      const Inquiry inquiry = console::make_command(form, std::move(arguments), request.query).inquiry;
      return Response{console::findings_json(unless_failed(ask(inspector, inquiry)), form.members) + '\n'};
    };
    const std::string path = fmt::format("/v1/{}/*", form.name);
    if (Inquiry{.topic = form.topic}.changes_things()) {
      routes.post(path, handler);
    } else {
      routes.get(path, handler);
    }
  }
  routes.post(inquiry_path, [&inspector](const Request& request) {
    Inquiry inquiry;
    try {
      inquiry = unpack_inquiry(request.body);
    } catch (const Failure&) {
      throw Refusal(400, "this is not an inquiry of this version of tidegate");
    }
    Findings found = ask(inspector, inquiry);
    if (!found.now.finite()) found.now = WallClock::system_date();
    return Response{pack(found), 200, "application/octet-stream"};
  });
}

/// The page comes with its first figures, so that it is never seen empty.
std::string page_with(const Findings& status) {
  if (status.fault != Findings::Fault::none) return std::string(dashboard_html);
  // Without `<`, nothing that users wrote can end the element that holds it.
  const std::string json = absl::StrReplaceAll(
      console::findings_json(status, console::form_named("status").members), {{"<", "\\u003c"}});
  return absl::StrReplaceAll({dashboard_html.data(), dashboard_html.size()}, {{"\"FIRST STATUS\"", json}});
}

void add_dashboard(Routes& routes, Inspector& inspector) {
  const auto add_file = [&](std::string_view path, std::string_view content, std::string_view type) {
    routes.get(path, [=](const Request& /*request*/) {
      return Response{std::string(content), 200, fmt::format("{}; charset=utf-8", type)};
    });
  };
  routes.get("/", [&inspector](const Request& /*request*/) {
    return Response{page_with(inspector.ask({.topic = Topic::status}, std::chrono::seconds{2})), 200,
                    "text/html; charset=utf-8"};
  });
  add_file("/dashboard.css", dashboard_css, "text/css");
  add_file("/dashboard.js", dashboard_js, "text/javascript");
  add_file("/dashboard.svg", dashboard_svg, "image/svg+xml");
  routes.get("/v1/outcomes", [history = std::make_shared<OutcomeHistory>(inspector)](
                                 const Request& /*request*/) { return Response{history->json()}; });
}

}  // namespace

void add_node_routes(Routes& routes, Inspector& inspector) {
  routes.get("/ready", [&](const Request& /*request*/) {
    const Findings found = ask(inspector, {.topic = Topic::ready});
    if (found.health.ready) return Response{"{\"ready\":true}\n"};
    return error_response(503, found.error.empty() ? found.health.why_not : found.error);
  });
  routes.get("/metrics", [&](const Request& /*request*/) {
    return Response{metrics_text(ask(inspector, {.topic = Topic::status})), 200,
                    "text/plain; version=0.0.4; charset=utf-8"};
  });
  add_look_up(routes, inspector);
  add_commands(routes, inspector);
  add_dashboard(routes, inspector);
}

}  // namespace tidegate::http
