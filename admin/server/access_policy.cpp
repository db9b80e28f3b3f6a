#include "admin/server/access_policy.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>

#include "connectors/http/address.hpp"
#include "connectors/http/exchange.hpp"
#include "connectors/http/token.hpp"

namespace tidegate::http {
namespace {

/// Compares digests, so that the time it takes tells neither the secret's length nor how much was right.
bool is_same_secret(std::string_view one, std::string_view other) {
  const auto digest = [](std::string_view text) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
    ::SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), sum.data());
    return sum;
  };
  return ::CRYPTO_memcmp(digest(one).data(), digest(other).data(), SHA256_DIGEST_LENGTH) == 0;
}

/// A bearer token, or the password that a browser asked its user for.
std::string offered_token(const std::string& authorization) {
  std::string credentials = authorization.substr(authorization.rfind(' ') + 1);
  if (absl::StartsWithIgnoreCase(authorization, "Bearer ")) return credentials;
  std::string pair;
  if (!absl::StartsWithIgnoreCase(authorization, "Basic ") || !absl::Base64Unescape(credentials, &pair))
    return {};
  return pair.substr(pair.find(':') + 1);
}

std::string_view without_port(std::string_view host) {
  return host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
}

}  // namespace

void AccessPolicy::check_read(const Caller& caller) const {
  if (!admin_token.empty() && is_same_secret(offered_token(caller.authorization), admin_token)) return;
  if (!token.empty()) {
    if (is_same_secret(offered_token(caller.authorization), token)) return;
    throw HttpError(401, caller.authorization.empty() ? "this node needs a token" : "the token is wrong");
  }
  // This guards against DNS rebinding: a site can point its own name at 127.0.0.1, and its pages may then
  // read what answers there.
  const std::string_view name = without_port(caller.host);
  if (!name.empty() && !is_loopback(name) && name != host)
    throw HttpError(403,
                    fmt::format("without a token this node answers only as localhost, not as `{}`", name));
  if (!caller.origin.empty() && caller.origin != "http://" + caller.host &&
      caller.origin != "https://" + caller.host)
    throw HttpError(403, "the pages of other sites may not ask this node");
}

void AccessPolicy::check_change(const Caller& caller) const {
  check_read(caller);
  if (!caller.origin.empty()) throw HttpError(403, "a web page may not change anything");
  if (!caller.has_command_header)
    throw HttpError(403,
                    fmt::format("a request that changes something needs the header {}: 1", command_header));
  if (!token.empty() && admin_token.empty())
    throw HttpError(
        403, fmt::format("a node with a token takes changes only with a second one; when it starts, {}",
                         admin_token_advice));
  if (!admin_token.empty() && !is_same_secret(offered_token(caller.authorization), admin_token))
    throw HttpError(403, fmt::format("this change needs the node's admin token; {}", admin_token_advice));
}

}  // namespace tidegate::http
