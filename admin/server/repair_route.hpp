#pragma once

#include "admin/server/server.hpp"
#include "connectors/http/node_client.hpp"
#include "runtime/repair/request_queue.hpp"

// How `tidegate repair` reaches a node. Both bodies are packed, so only the same version understands them.
namespace tidegate {

class Inspector;
/// The queue must outlive the routes.
void add_repair_route(http::Routes& routes, RepairRequestQueue& requests);
/// The same for a node of a cluster, which asks the tasks.
void add_repair_route(http::Routes& routes, Inspector& cluster);

/// Throws a Failure if the node gives no report.
RepairReport send_repair_request(const http::NodeClient& node, const RepairRequest& request);

}  // namespace tidegate
