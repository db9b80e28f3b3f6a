#pragma once

#include <functional>
#include <string>

#include "admin/server/access_policy.hpp"
#include "connectors/http/exchange.hpp"

// Reads HTTP requests from a socket and writes the responses. cpp-httplib stays behind this header, since it
// is slow to compile.
namespace tidegate::http {

inline constexpr std::size_t max_body_bytes = 1 << 20;

struct RawRequest {
  std::string method;
  std::string target;
  std::string body;
  Caller caller;
};

class TlsContext;

struct ConnectionOptions {
  const TlsContext* tls = nullptr;
  /// While it returns true, no connection is kept open after its response, so that probes still get one.
  std::function<bool()> is_crowded = [] { return false; };
};

/// Answers a connection's requests until it ends, stays quiet, or `stop` becomes readable.
void serve_connection(int socket, int stop, const std::function<Response(RawRequest)>& answer,
                      const ConnectionOptions& options = {}) noexcept;

}  // namespace tidegate::http
