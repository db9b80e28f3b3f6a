#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>

#include "base/failure.hpp"
#include "connectors/http/address.hpp"
#include "connectors/http/http_client.hpp"
#include "connectors/http/token.hpp"

namespace tidegate::http {

/// The node answered 401: the token is missing or wrong, so a retry will not help.
class TokenRefused : public Failure {
 public:
  using Failure::Failure;
};

/// Sends requests to one node's admin server, with its token and through no proxy. Each request has its own
/// HttpClient and connection, so it is sent at most once, and threads may share this object.
struct NodeClient {
  Address address;
  std::string token;
  std::chrono::milliseconds timeout = std::chrono::seconds{30};  ///< For a whole request; 0 for none.
  /// If set, it is called about once a second during a request, and true makes the request fail.
  std::function<bool()> should_abort;
  std::string admin_token;
  std::string ca_file;  ///< The authorities that sign the node's certificate. Empty for the system's.

  /// Both return the response whatever its status, and throw a Failure if none comes.
  HttpResponse get(std::string_view path) const;
  HttpResponse post(std::string_view path, const std::string& body = {}) const;
  /// A POST that changes something, and so carries the admin token.
  HttpResponse change(std::string_view path, const std::string& body) const;

  /// The body of a success. Otherwise throws the node's message: a UsageError for 400,
  /// TokenRefused for 401, else a Failure.
  std::string body_of(HttpResponse response) const;
};

}  // namespace tidegate::http
