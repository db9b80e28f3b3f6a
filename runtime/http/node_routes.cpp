#include "runtime/http/node_routes.hpp"

namespace tidegate::http {

void add_node_routes(Routes& routes, Inspector& inspector) {
  routes.get("/ready", [&](const Request& /*request*/) {
    const Findings found = inspector.ask({.topic = Inquiry::Topic::ready}, std::chrono::seconds{5});
    if (found.health.ready) return Response{"{\"ready\":true}\n"};
    return error_response(503, found.error.empty() ? found.health.why_not : found.error);
  });
}

}  // namespace tidegate::http
