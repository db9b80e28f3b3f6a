#pragma once

#include "admin/server/server.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate::http {

/// Adds the routes that need only an inspector: `/ready`, `/metrics`, look-ups, the console's commands and
/// the dashboard. The inspector must outlive `routes`.
void add_node_routes(Routes& routes, Inspector& inspector);

}  // namespace tidegate::http
