#pragma once

#include "admin/server/server.hpp"
#include "base/json.hpp"
#include "connectors/http/node_client.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate::http {

/// Adds `POST /v1/finalize`, whose body has an `action`, a `table`, and a `slice` or an `until`. It answers
/// once the change is committed. The inspector must outlive `routes`.
void add_finalize_route(Routes& routes, Inspector& inspector);

/// Returns the table's status. Throws a Failure if the node gives none.
Json request_finalize(const NodeClient& node, const Json& command);

}  // namespace tidegate::http
