#pragma once

#include "admin/server/server.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate::http {

/// Everything that only needs an inspector, which must outlive `routes`: `/ready`, `/metrics`, look-ups, the
/// console's commands and the dashboard.
void add_node_routes(Routes& routes, Inspector& inspector);

}  // namespace tidegate::http
