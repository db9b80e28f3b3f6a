#pragma once

#include "admin/server/server.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate::http {

/// Serves the dashboard's files, and the history that its charts start from.
void add_dashboard_routes(Routes& routes, Inspector& inspector);

}  // namespace tidegate::http
