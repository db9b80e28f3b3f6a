#pragma once

#include <utility>

#include "connectors/http/node_client.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate::http {

/// The route that takes a packed AdminRequest by POST, and returns a packed AdminResponse.
inline constexpr const char* admin_request_path = "/v1/inquiry";

/// Sends the request to the node at the client's address. Throws TokenRefused, or a Failure if no valid
/// response comes.
AdminResponse ask_node(NodeClient client, const AdminRequest& request, Duration timeout);

/// An inspector for a node that is reached over HTTP. Where `ask_node` would throw, its response is
/// `unavailable` and has no `now`.
class RemoteInspector final : public Inspector {
 public:
  explicit RemoteInspector(NodeClient client) : client_(std::move(client)) {}
  AdminResponse ask(const AdminRequest& request, Duration timeout) override;

 private:
  NodeClient client_;
};

}  // namespace tidegate::http
