#include "connectors/iceberg/oauth_client.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/json_text.hpp"
#include "base/log.hpp"

namespace tidegate::iceberg {
namespace {

/// A token that states no lifetime is used until it is refused.
std::chrono::milliseconds token_lifetime(const Json& expires_in) {
  constexpr std::int64_t longest = std::int64_t{365} * 24 * 3600;
  std::int64_t seconds = expires_in.integer().value_or(longest);
  // Some servers write the number as text.
  if (expires_in.is_string() && !absl::SimpleAtoi(expires_in.string(), &seconds)) seconds = longest;
  return std::chrono::seconds{seconds > 0 ? std::min(seconds, longest) : longest};
}

/// What a token endpoint says of a refusal, in OAuth's form or in that of Iceberg's other errors.
std::string token_refusal(const Json& answer, const std::string& secret) {
  std::string text = answer["error"].string() + answer["error"]["message"].string();
  if (const std::string more = answer["error_description"].string(); !more.empty()) text += ": " + more;
  text = absl::StrReplaceAll(text, {{secret, "(hidden)"}, {url_encode(secret), "(hidden)"}});
  constexpr std::size_t longest = 300;
  return text.empty() ? "" : " " + json_string(text.substr(0, longest));
}

}  // namespace

const std::string& OAuthClient::token() {
  if (std::chrono::steady_clock::now() < renew_at_) return token_;
  try {
    fetch();
  } catch (const Failure& failure) {
    if (std::chrono::steady_clock::now() >= expires_at_) throw;
    log_debug("{}; the last token is still valid", failure.what());
  }
  return token_;
}

void OAuthClient::fetch() {
  std::string form = fmt::format("grant_type=client_credentials&client_id={}&client_secret={}&scope={}",
                                 url_encode(settings_.client_id), url_encode(settings_.client_secret),
                                 url_encode(settings_.scope));
  if (!settings_.audience.empty()) form += "&audience=" + url_encode(settings_.audience);
  const auto asked_at = std::chrono::steady_clock::now();
  const HttpResponse response = http_.send(
      {settings_.url, {"Accept: application/json", "Content-Type: application/x-www-form-urlencoded"}, form});
  const auto failure = [&](const std::string& cause) {
    return Failure(fmt::format("cannot get an OAuth token for `{}` from {}: {}", settings_.client_id,
                               settings_.url, cause));
  };
  if (response.status == 0) throw failure(response.error);
  const Json answer = Json::parse(response.body).value_or(Json());
  if (constexpr int granted = 200; response.status != granted)
    throw failure(fmt::format("HTTP {}{}", response.status, token_refusal(answer, settings_.client_secret)));
  std::string token = answer["access_token"].string();
  if (token.empty()) throw failure("its answer has no `access_token`");
  if (const std::string fault = check_header_value(token); !fault.empty())
    throw failure("the token " + fault);
  const std::chrono::milliseconds lifetime = token_lifetime(answer["expires_in"]);
  token_ = std::move(token);
  expires_at_ = asked_at + lifetime;
  renew_at_ = expires_at_ - lifetime / 5;
}

}  // namespace tidegate::iceberg
