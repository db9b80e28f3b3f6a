#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate {

/// The rules of one HttpClient. A time limit of zero means none.
struct HttpOptions {
  enum class Proxy : std::uint8_t {
    none,
    from_environment,  ///< By `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy`.
  };
  /// If a reused connection breaks before any answer, libcurl sends the request again, although the server
  /// may have acted on it. So a POST always has a connection of its own, and is sent at most once.
  enum class Reuse : std::uint8_t {
    never,
    for_gets,  ///< GETs share a connection, and so may be sent twice.
  };

  Proxy proxy = Proxy::none;
  Reuse reuse = Reuse::never;
  std::chrono::seconds connect_timeout{0};       ///< Zero leaves libcurl's own limit of five minutes.
  std::chrono::milliseconds request_timeout{0};  ///< For a whole request.
  std::chrono::seconds stall_timeout{0};         ///< For a time with less than a byte a second.
  std::size_t max_body_bytes = std::numeric_limits<std::size_t>::max();  ///< A longer answer is an error.
  std::string user_agent;                                                ///< Empty to send none.
  /// If set, it is called about once a second during a request, and true makes the request fail.
  std::function<bool()> should_abort;
  std::string ca_file;  ///< The authorities to trust, in PEM. If it is empty, the system's are trusted.
};

struct HttpRequest {
  /// What signs a request for S3, by AWS Signature Version 4.
  struct S3Credentials {
    std::string region;
    std::string access_key_id;
    std::string secret_access_key;
  };

  std::string url;                   ///< `http` or `https`. Its path is sent as it is, `..` included.
  std::vector<std::string> headers;  ///< Each is `Name: value`. The caller keeps line breaks out of them.
  std::optional<std::string> body;   ///< With one, even an empty one, it is a POST; otherwise a GET.
  std::optional<S3Credentials> s3_credentials;
  std::string method;  ///< In place of POST or GET.
};

struct HttpResponse {
  int status = 0;  ///< Zero if no whole answer came.
  std::string body;
  std::string etag;
  std::string error;               ///< Why no answer came, in libcurl's words, which hold no credentials.
  bool could_not_connect = false;  ///< The host is known, but it refused the connection or has no route.
  bool is_too_long = false;        ///< The answer passed `max_body_bytes`.
};

/// tidegate's HTTP client, on libcurl. It follows no redirect, so credentials go only to the host that a
/// request names, and it keeps none from one request to the next. One thread uses it at a time.
class HttpClient {
 public:
  /// Throws a Failure if libcurl cannot start.
  explicit HttpClient(HttpOptions options);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  /// Blocks until the answer has come. A network error is returned in the response, not thrown.
  HttpResponse send(const HttpRequest& request);

 private:
  HttpOptions options_;
  void* handle_;  ///< libcurl's easy handle, which owns the open connections.
};

/// Percent-encodes all but the unreserved characters and those in `kept`.
std::string url_encode(std::string_view text, std::string_view kept = {});

}  // namespace tidegate
