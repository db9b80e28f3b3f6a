#include "connectors/iceberg/http.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <cctype>
#include <memory>

#include "base/failure.hpp"

namespace tidegate::iceberg {
namespace {

constexpr long connect_seconds = 10;
constexpr long silent_seconds = 30;
constexpr std::size_t most_bytes = std::size_t{1} << 30U;

CURL* make_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* handle = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (handle == nullptr) throw Failure("cannot start the HTTP client");
  return handle;
}

std::size_t take_bytes(char* bytes, std::size_t /*one*/, std::size_t count, void* into) {
  auto& body = *static_cast<std::string*>(into);
  if (body.size() + count > most_bytes) return 0;
  body.append(bytes, count);
  return count;
}

int ask_to_go_on(void* should_abort, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
                 curl_off_t /*unused*/) {
  return (*static_cast<std::function<bool()>*>(should_abort))() ? 1 : 0;
}

}  // namespace

HttpClient::HttpClient(std::function<bool()> should_abort)
    : should_abort_(std::move(should_abort)), handle_(make_handle()) {}

HttpClient::~HttpClient() {
  curl_easy_cleanup(handle_);
}

HttpResponse HttpClient::send(const HttpRequest& request) {
  curl_slist* list = nullptr;
  for (const std::string& header : request.headers) list = curl_slist_append(list, header.c_str());
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(list, curl_slist_free_all);

  HttpResponse response;
  curl_easy_reset(handle_);
  curl_easy_setopt(handle_, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle_, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle_, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(handle_, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle_, CURLOPT_USERAGENT, "tidegate");
  curl_easy_setopt(handle_, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle_, CURLOPT_CONNECTTIMEOUT, connect_seconds);
  curl_easy_setopt(handle_, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle_, CURLOPT_LOW_SPEED_TIME, silent_seconds);
  curl_easy_setopt(handle_, CURLOPT_WRITEFUNCTION, take_bytes);
  curl_easy_setopt(handle_, CURLOPT_WRITEDATA, &response.body);
  curl_easy_setopt(handle_, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle_, CURLOPT_XFERINFOFUNCTION, ask_to_go_on);
  curl_easy_setopt(handle_, CURLOPT_XFERINFODATA, &should_abort_);
  if (!request.body.empty()) {
    curl_easy_setopt(handle_, CURLOPT_POSTFIELDS, request.body.c_str());
    // On a kept connection that breaks, libcurl would send it again without a read in between.
    curl_easy_setopt(handle_, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(handle_, CURLOPT_FORBID_REUSE, 1L);
  }
  if (!request.access_key_id.empty()) {
    curl_easy_setopt(handle_, CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", request.region).c_str());
    curl_easy_setopt(handle_, CURLOPT_USERNAME, request.access_key_id.c_str());
    curl_easy_setopt(handle_, CURLOPT_PASSWORD, request.secret_access_key.c_str());
  }
  if (const CURLcode result = curl_easy_perform(handle_); result != CURLE_OK)
    return {0, curl_easy_strerror(result)};
  curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &response.status);
  if (curl_header* etag = nullptr; curl_easy_header(handle_, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
    response.etag = etag->value;
  return response;
}

std::string url_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain =
        std::isalnum(byte) != 0 || std::string_view("-._~").find(letter) != std::string_view::npos;
    if (is_plain || kept.find(letter) != std::string_view::npos) {
      encoded += letter;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

std::string without_end_slash(std::string url) {
  while (url.ends_with('/')) url.pop_back();
  return url;
}

}  // namespace tidegate::iceberg
