#pragma once

#include "admin/server/server.hpp"
#include "runtime/monitor/trials.hpp"

namespace tidegate::http {

/// Adds `POST /v1/triggers/NAME`. `trials` must outlive `routes`.
void add_trigger_route(Routes& routes, Trials& trials);

}  // namespace tidegate::http
