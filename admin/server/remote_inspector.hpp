#pragma once

#include <utility>

#include "connectors/http/client.hpp"
#include "runtime/monitor/inspector.hpp"

namespace tidegate::http {

/// Takes a packed Inquiry by POST, and gives packed Findings.
inline constexpr const char* inquiry_path = "/v1/inquiry";

/// Asks whatever listens at the client's address. Throws TokenRefused, or a Failure if no findings come.
Findings ask_node(Client client, const Inquiry& inquiry, Duration patience);

/// Where `ask_node` would throw, the findings are `unavailable`, and have no `now`.
class RemoteInspector final : public Inspector {
 public:
  explicit RemoteInspector(Client client) : client_(std::move(client)) {}
  Findings ask(const Inquiry& inquiry, Duration patience) override;

 private:
  Client client_;
};

}  // namespace tidegate::http
