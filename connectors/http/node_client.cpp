#include "connectors/http/node_client.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <memory>

#include "base/field_reader.hpp"
#include "base/json_text.hpp"

namespace tidegate::http {
namespace {

std::size_t collect(char* data, std::size_t /*one*/, std::size_t size, void* body) {
  static_cast<std::string*>(body)->append(data, size);
  return size;
}

int check_patience(void* client, curl_off_t /*due*/, curl_off_t /*got*/, curl_off_t /*owed*/,
                   curl_off_t /*sent*/) {
  const auto& should_abort = static_cast<const NodeClient*>(client)->should_abort;
  return should_abort && should_abort() ? 1 : 0;
}

/// With a body it is a POST.
Response send(const NodeClient& client, std::string_view path, const std::string* body) {
  constexpr long connect_seconds = 5;
  const std::string url = fmt::format("http://{}{}", client.address.text(), path);
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      ::curl_slist_append(nullptr, fmt::format("{}: 1", command_header).c_str()), ::curl_slist_free_all);
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(::curl_easy_init(), ::curl_easy_cleanup);
  ensure(handle && headers, "libcurl starts");
  if (!client.token.empty())
    ::curl_slist_append(headers.get(), fmt::format("Authorization: Bearer {}", client.token).c_str());

  Response response;
  const auto set = [&](CURLoption option, auto value) { ::curl_easy_setopt(handle.get(), option, value); };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(client.timeout.count()));
  set(CURLOPT_WRITEFUNCTION, &collect);
  set(CURLOPT_WRITEDATA, &response.body);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, &check_patience);
  set(CURLOPT_XFERINFODATA, &client);
  if (body != nullptr) {
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(body->size()));
    set(CURLOPT_POSTFIELDS, body->data());
  }
  if (const CURLcode code = ::curl_easy_perform(handle.get()); code != CURLE_OK) {
    throw Failure(fmt::format("cannot reach {}: {}", client.address.text(),
                              code == CURLE_COULDNT_CONNECT
                                  ? "no connection; is a node running with --listen there?"
                                  : ::curl_easy_strerror(code)));
  }
  long status = 0;
  ::curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  response.status = static_cast<int>(status);
  return response;
}

std::string message_of(const Response& response) {
  FieldReader reader;
  const FieldId error = reader.want("error");
  const Bytes padded(response.body);
  if (padded.empty() || reader.read(padded.view()) != nullptr || !reader[error].starts_with('"'))
    return fmt::format("the answer has HTTP status {}", response.status);
  return unquote(reader[error]);
}

}  // namespace

Response NodeClient::get(std::string_view path) const {
  return send(*this, path, nullptr);
}

Response NodeClient::post(std::string_view path, const std::string& body) const {
  return send(*this, path, &body);
}

std::string NodeClient::body_of(Response response) const {
  if (response.status / 100 == 2) return std::move(response.body);
  const std::string message = message_of(response);
  if (response.status == 400) throw UsageError(message);
  if (response.status == 404) throw Failure(message);
  if (response.status == 401)
    throw TokenRefused(fmt::format("{}: {}; {}", address.text(), message, token_advice));
  throw Failure(fmt::format("{}: {}", address.text(), message));
}

}  // namespace tidegate::http
