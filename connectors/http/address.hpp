#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tidegate::http {

/// A host and a TCP port, to listen on or to connect to.
struct Address {
  std::string host;  ///< Without brackets.
  std::uint16_t port = 0;

  bool has_tls = false;

  std::string text() const;
  std::string url() const { return (has_tls ? "https://" : "http://") + text(); }
};

/// Reads `HOST:PORT`, `[::1]:PORT` `http://HOST:PORT/` or `https://HOST:PORT/`; with no host it means
/// 127.0.0.1. Throws a UsageError that starts with `flag`.
Address parse_address(std::string_view text, std::string_view flag);

/// Whether `host` is `localhost` or a numeric loopback address. It makes no DNS query.
bool is_loopback(std::string_view host);

}  // namespace tidegate::http
