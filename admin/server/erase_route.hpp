#pragma once

#include <string>

#include "admin/server/server.hpp"
#include "base/json.hpp"
#include "connectors/http/node_client.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate::http {

/// Adds `POST /v1/erase`, whose body is `{"field": FIELD, "value": TEXT}`. The inspector must outlive
/// `routes`.
void add_erase_route(Routes& routes, Inspector& inspector);

/// As that route returns it.
Json erasure_json(const ErasureReport& report);

/// Throws a Failure if the node gives no report.
Json request_erasure(const NodeClient& node, const std::string& field, const std::string& value);

}  // namespace tidegate::http
