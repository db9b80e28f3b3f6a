#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate::iceberg {

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  std::string body;    ///< With one it is a POST.
  std::string region;  ///< With the next two, it is signed for S3.
  std::string access_key_id;
  std::string secret_access_key;
};

struct HttpResponse {
  long status = 0;   ///< Zero if none came.
  std::string body;  ///< Without a status, why not.
  std::string etag;
};

/// An HTTP client that keeps its connections and follows no redirect. One thread uses it at a time.
class HttpClient {
 public:
  /// A request is broken off soon after `gives_up` returns true.
  explicit HttpClient(std::function<bool()> should_abort);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  HttpResponse send(const HttpRequest& request);

 private:
  std::function<bool()> should_abort_;
  void* handle_;
};

/// Percent-encodes all but the unreserved characters and those in `kept`.
std::string url_encode(std::string_view text, std::string_view kept = {});

std::string without_end_slash(std::string url);

}  // namespace tidegate::iceberg
