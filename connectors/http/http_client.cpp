#include "connectors/http/http_client.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <cctype>
#include <memory>

#include "base/failure.hpp"

namespace tidegate {
namespace {

CURL* make_curl_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  CURL* handle = started == CURLE_OK ? curl_easy_init() : nullptr;
  if (handle == nullptr) throw Failure("cannot start the HTTP client");
  return handle;
}

/// What libcurl's callbacks need during one request.
struct Transfer {
  const HttpOptions& options;
  std::string body;
};

std::size_t on_body_bytes(char* bytes, std::size_t /*one*/, std::size_t count, void* context) {
  Transfer& transfer = *static_cast<Transfer*>(context);
  if (count > transfer.options.max_body_bytes - transfer.body.size()) return 0;
  transfer.body.append(bytes, count);
  return count;
}

int on_progress(void* context, curl_off_t /*to_download*/, curl_off_t /*downloaded*/,
                curl_off_t /*to_upload*/, curl_off_t /*uploaded*/) {
  const auto& should_abort = static_cast<Transfer*>(context)->options.should_abort;
  return should_abort && should_abort() ? 1 : 0;
}

void set_client_options(CURL* handle, const HttpOptions& options) {
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  if (options.proxy == HttpOptions::Proxy::none) curl_easy_setopt(handle, CURLOPT_PROXY, "");
  if (!options.user_agent.empty()) curl_easy_setopt(handle, CURLOPT_USERAGENT, options.user_agent.c_str());
  if (!options.ca_file.empty()) {
    curl_easy_setopt(handle, CURLOPT_CAINFO, options.ca_file.c_str());
    curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
  }
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, static_cast<long>(options.connect_timeout.count()));
  curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, static_cast<long>(options.request_timeout.count()));
  if (options.stall_timeout.count() > 0) {
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, static_cast<long>(options.stall_timeout.count()));
  }
}

/// libcurl does not copy the body, so `request` must outlive the transfer.
void set_request_options(CURL* handle, const HttpRequest& request, HttpOptions::Reuse reuse) {
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  if (request.body) {
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body->size()));
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body->data());
  }
  if (!request.method.empty()) curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.body || reuse == HttpOptions::Reuse::never) {
    curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, 1L);
    curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, 1L);
  }
  if (const auto& credentials = request.s3_credentials) {
    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", credentials->region).c_str());
    curl_easy_setopt(handle, CURLOPT_USERNAME, credentials->access_key_id.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, credentials->secret_access_key.c_str());
  }
}

}  // namespace

HttpClient::HttpClient(HttpOptions options) : options_(std::move(options)), handle_(make_curl_handle()) {}

HttpClient::~HttpClient() {
  curl_easy_cleanup(handle_);
}

HttpResponse HttpClient::send(const HttpRequest& request) {
  curl_slist* list = nullptr;
  for (const std::string& header : request.headers) list = curl_slist_append(list, header.c_str());
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(list, curl_slist_free_all);
  Transfer transfer{options_};

  // A reset forgets the last request's options, and keeps its connection.
  curl_easy_reset(handle_);
  set_client_options(handle_, options_);
  set_request_options(handle_, request, options_.reuse);
  curl_easy_setopt(handle_, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle_, CURLOPT_WRITEFUNCTION, on_body_bytes);
  curl_easy_setopt(handle_, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle_, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle_, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(handle_, CURLOPT_XFERINFODATA, &transfer);
  if (const CURLcode result = curl_easy_perform(handle_); result != CURLE_OK)
    return {.error = curl_easy_strerror(result),
            .could_not_connect = result == CURLE_COULDNT_CONNECT,
            .is_too_long = result == CURLE_WRITE_ERROR};

  long status = 0;
  curl_easy_getinfo(handle_, CURLINFO_RESPONSE_CODE, &status);
  HttpResponse response{static_cast<int>(status), std::move(transfer.body)};
  if (curl_header* etag = nullptr; curl_easy_header(handle_, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
    response.etag = etag->value;
  return response;
}

std::string url_encode(std::string_view text, std::string_view kept) {
  std::string encoded;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    const bool is_unreserved =
        std::isalnum(byte) != 0 || std::string_view("-._~").find(character) != std::string_view::npos;
    if (is_unreserved || kept.find(character) != std::string_view::npos) {
      encoded += character;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

}  // namespace tidegate
