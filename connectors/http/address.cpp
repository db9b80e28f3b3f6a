#include "connectors/http/address.hpp"

#include <absl/strings/match.h>
#include <arpa/inet.h>
#include <fmt/core.h>

#include <charconv>

#include "base/failure.hpp"

namespace tidegate::http {

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

Address parse_address(std::string_view text, std::string_view flag) {
  const bool has_tls = text.starts_with("https://");
  const std::string_view scheme = has_tls ? "https://" : "http://";
  std::string_view rest = text;
  if (rest.starts_with(scheme)) rest.remove_prefix(scheme.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const std::size_t colon = rest.rfind(':');
  std::string_view host = colon == std::string_view::npos ? "" : rest.substr(0, colon);
  const std::string_view digits = rest.substr(colon + 1);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);

  Address address{host.empty() ? "127.0.0.1" : std::string(host), 0, has_tls};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), address.port);
  if (error != std::errc{} || end != digits.data() + digits.size() ||
      host.find_first_of(bracketed ? "/@ " : "/@ :") != std::string_view::npos) {
    throw UsageError(fmt::format("{}: `{}` is not HOST:PORT, such as 127.0.0.1:9464", flag, text));
  }
  return address;
}

bool is_loopback(std::string_view host) {
  const std::string name(host);
  in_addr four{};
  in6_addr six{};
  if (::inet_pton(AF_INET, name.c_str(), &four) == 1)
    return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  if (::inet_pton(AF_INET6, name.c_str(), &six) == 1) return IN6_IS_ADDR_LOOPBACK(&six);
  return absl::EqualsIgnoreCase(name, "localhost");
}

}  // namespace tidegate::http
