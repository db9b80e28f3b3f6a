#include "connectors/http/node_client.hpp"

#include <fmt/core.h>

#include "base/json.hpp"
#include "connectors/http/exchange.hpp"

namespace tidegate::http {
namespace {

HttpResponse send_to_node(const NodeClient& node, std::string_view path, std::optional<std::string> body,
                          bool is_change = false) {
  HttpRequest request{.url = node.address.url().append(path),
                      .headers = {fmt::format("{}: 1", command_header)},
                      .body = std::move(body)};
  const std::string& token =
      node.token.empty() || (is_change && !node.admin_token.empty()) ? node.admin_token : node.token;
  if (!token.empty()) request.headers.push_back("Authorization: Bearer " + token);
  // A proxy would see the token, where a node speaks plain HTTP.
  HttpClient client({.proxy = HttpOptions::Proxy::none,
                     .reuse = HttpOptions::Reuse::never,
                     .connect_timeout = std::chrono::seconds{5},
                     .request_timeout = node.timeout,
                     .should_abort = node.should_abort,
                     .ca_file = node.ca_file});
  HttpResponse response = client.send(request);
  if (response.error.empty()) return response;
  throw Failure(fmt::format(
      "cannot reach {}: {}", node.address.text(),
      response.could_not_connect ? "no connection; is a node running with --listen there?" : response.error));
}

std::string error_message_of(const HttpResponse& response) {
  const Json error = Json::parse(response.body).value_or(Json())["error"];
  return error.is_string() ? error.string() : fmt::format("the answer has HTTP status {}", response.status);
}

}  // namespace

HttpResponse NodeClient::get(std::string_view path) const {
  return send_to_node(*this, path, std::nullopt);
}

HttpResponse NodeClient::post(std::string_view path, const std::string& body) const {
  return send_to_node(*this, path, body);
}

HttpResponse NodeClient::change(std::string_view path, const std::string& body) const {
  return send_to_node(*this, path, body, /*is_change=*/true);
}

std::string NodeClient::body_of(HttpResponse response) const {
  if (response.status / 100 == 2) return std::move(response.body);
  const std::string message = error_message_of(response);
  if (response.status == 400) throw UsageError(message);
  if (response.status == 404) throw Failure(message);
  if (response.status == 401)
    throw TokenRefused(fmt::format("{}: {}; {}", address.text(), message, token_advice));
  throw Failure(fmt::format("{}: {}", address.text(), message));
}

}  // namespace tidegate::http
