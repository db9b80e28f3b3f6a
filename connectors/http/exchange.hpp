#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// The request that a route of the admin server is given, and the response that it returns.
namespace tidegate::http {

using Query = std::map<std::string, std::string, std::less<>>;

/// A route throws this to end its request with this status and `{"error": MESSAGE}`. A UsageError gives 400,
/// anything else 500.
class HttpError : public std::runtime_error {
 public:
  HttpError(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

struct Request {
  std::vector<std::string> rest;  ///< The decoded segments that a route's `*` stands for.
  Query query;
  std::string body;
  /// Whether the route is being removed. A handler that waits must call it several times a second.
  std::function<bool()> is_cancelled;
  /// For a route that reads, and finds that this request would change something. Throws unless the caller
  /// may.
  std::function<void()> check_change;

  /// Throws an HttpError for any other query parameter, so that a misspelt one is not ignored.
  void allow_only(std::initializer_list<std::string_view> names) const;
};

struct Response {
  std::string body;
  int status = 200;
  std::string type = "application/json";
};

Response error_response(int status, std::string_view message);

/// Splits a request's target into `rest` and `query`, and only then decodes it, so that a key may hold a
/// slash. Throws an HttpError.
Request parse_target(std::string_view target);

}  // namespace tidegate::http
