#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "base/failure.hpp"
#include "connectors/http/address.hpp"
#include "connectors/http/exchange.hpp"
#include "connectors/http/token.hpp"

namespace tidegate::http {

/// The node wants a token, or another one. Asking again will not help.
class TokenRefused : public Failure {
 public:
  using Failure::Failure;
};

/// Asks one node, through no proxy. Each request has its own connection, so threads may share a client.
struct NodeClient {
  Address address;
  std::string token;
  std::chrono::milliseconds timeout = std::chrono::seconds{30};  ///< For a whole request; 0 for none.
  /// If it is set, it is asked about once a second, and true makes the request fail.
  std::function<bool()> should_abort;

  /// Any status is returned. They throw a Failure if no answer comes.
  Response get(std::string_view path) const;
  Response post(std::string_view path, const std::string& body = {}) const;

  /// The body of a success. Otherwise throws the node's message: a UsageError for 400,
  /// TokenRefused for 401, else a Failure.
  std::string body_of(Response response) const;
};

}  // namespace tidegate::http
