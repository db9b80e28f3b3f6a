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

/// Answers a connection's requests until it ends, stays quiet, or `stop` becomes readable.
void serve_connection(int socket, int stop, const std::function<Response(RawRequest)>& answer) noexcept;

}  // namespace tidegate::http
