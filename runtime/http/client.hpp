#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "messages/failure.hpp"
#include "runtime/http/address.hpp"
#include "runtime/http/exchange.hpp"

namespace tidegate::http {

/// No answer came: nothing listens there, the connection broke, or it took too long.
class Unreachable : public Failure {
 public:
  using Failure::Failure;
};

/// Asks one node, through no proxy. Each request has its own connection, so threads may share a client.
struct Client {
  Address address;
  std::string token;
  std::chrono::milliseconds timeout = std::chrono::seconds{30};  ///< For a whole request; 0 for none.
  /// If it is set, it is asked about once a second, and true makes the request Unreachable.
  std::function<bool()> gives_up;

  /// Segments of `path` that come from users need `percent_encode`. Any status is returned, not thrown.
  Response get(std::string_view path, const Query& query = {}) const;
  Response post(std::string_view path, const Query& query = {}, const std::string& body = {}) const;

  /// The body of a success. Otherwise throws the node's message: a UsageError for 400, else a Failure.
  std::string body_of(Response response) const;
};

}  // namespace tidegate::http
