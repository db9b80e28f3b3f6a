#pragma once

#include <utility>

#include "connectors/http/node_client.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate::http {

/// Takes a packed AdminRequest by POST, and gives packed AdminResponse.
inline constexpr const char* admin_request_path = "/v1/inquiry";

/// Asks whatever listens at the client's address. Throws TokenRefused, or a Failure if no findings come.
AdminResponse ask_node(NodeClient client, const AdminRequest& request, Duration timeout);

/// Where `ask_node` would throw, the findings are `unavailable`, and have no `now`.
class RemoteInspector final : public Inspector {
 public:
  explicit RemoteInspector(NodeClient client) : client_(std::move(client)) {}
  AdminResponse ask(const AdminRequest& request, Duration timeout) override;

 private:
  NodeClient client_;
};

}  // namespace tidegate::http
