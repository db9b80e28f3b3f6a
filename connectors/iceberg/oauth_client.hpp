#pragma once

#include <chrono>
#include <string>

#include "connectors/http/http_client.hpp"
#include "plan/iceberg_address.hpp"

namespace tidegate::iceberg {

/// Gets bearer tokens by OAuth 2's client credentials grant, and renews each shortly before it expires. One
/// thread uses it at a time.
class OAuthClient {
 public:
  /// `settings` and `http` must outlive the client.
  OAuthClient(const OAuthSettings& settings, HttpClient& http) : settings_(settings), http_(http) {}

  /// Throws a Failure, which holds no secret, if there is no valid token and the endpoint gives none.
  const std::string& token();
  /// Call it when a server has refused the token. The next one is then fetched anew.
  void discard_token() { renew_at_ = expires_at_ = {}; }

 private:
  void fetch();

  const OAuthSettings& settings_;
  HttpClient& http_;
  std::string token_;
  std::chrono::steady_clock::time_point renew_at_;
  std::chrono::steady_clock::time_point expires_at_;
};

}  // namespace tidegate::iceberg
