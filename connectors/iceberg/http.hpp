#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate::iceberg {

struct Request {
  std::string url;
  std::vector<std::string> headers;
  std::string body;    ///< With one it is a POST.
  std::string region;  ///< With the next two, it is signed for S3.
  std::string access_key_id;
  std::string secret_access_key;
};

struct Response {
  long status = 0;   ///< Zero if none came.
  std::string body;  ///< Without a status, why not.
  std::string etag;
};

/// An HTTP client that keeps its connections and follows no redirect. One thread uses it at a time.
class Http {
 public:
  /// A request is broken off soon after `gives_up` returns true.
  explicit Http(std::function<bool()> gives_up);
  Http(const Http&) = delete;
  Http& operator=(const Http&) = delete;
  ~Http();

  Response send(const Request& request);

 private:
  std::function<bool()> gives_up_;
  void* handle_;
};

/// Percent-encodes all but the unreserved characters and those in `kept`.
std::string url_encode(std::string_view text, std::string_view kept = {});

std::string without_end_slash(std::string url);

}  // namespace tidegate::iceberg
