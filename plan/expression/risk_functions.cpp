#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "plan/expression/functions.hpp"

namespace tidegate::sql {
namespace {

constexpr int ipv4_bits = 32;
constexpr int ipv6_bits = 128;

std::any check_prefix_length(Call& call) {
  if (call[1].integer < 0 || call[1].integer > ipv6_bits)
    call.refuse(1, "is not a number of bits from 0 to 128");
  return {};
}

Scalar ip_prefix(Call& call) {
  const std::string written(call[0].text);
  const auto bits = static_cast<int>(call[1].integer);
  std::array<unsigned char, ipv6_bits / 8> address{};
  int family = written.find(':') == std::string::npos ? AF_INET : AF_INET6;
  if (written.find('\0') != std::string::npos || inet_pton(family, written.c_str(), address.data()) != 1)
    return call.refuse(0, "is not an IP address");
  // A server that listens on both families logs IPv4 clients as ::ffff:10.1.2.3, which all share 96 bits.
  constexpr std::array<unsigned char, 12> mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
  if (bits <= ipv4_bits && std::equal(mapped.begin(), mapped.end(), address.begin())) {
    std::copy(address.begin() + mapped.size(), address.end(), address.begin());
    family = AF_INET;
  }
  if (family == AF_INET && bits > ipv4_bits)
    return call.refuse(0, fmt::format("has fewer than {} bits", bits));
  int left = bits;
  for (unsigned char& byte : address) {
    byte &= static_cast<unsigned char>(0xFF00U >> static_cast<unsigned>(std::clamp(left, 0, 8)));
    left -= 8;
  }
  std::array<char, INET6_ADDRSTRLEN> prefix{};
  inet_ntop(family, address.data(), prefix.data(), prefix.size());
  return call.text(fmt::format("{}/{}", prefix.data(), bits));
}

/// By the haversine formula, which stays precise for near points.
Scalar distance_km(Call& call) {
  constexpr double earth_radius_km = 6371;
  const auto radians = [&](std::size_t index) { return call[index].to_double() * (std::numbers::pi / 180); };
  const double north = std::sin((radians(2) - radians(0)) / 2);
  const double east = std::sin((radians(3) - radians(1)) / 2);
  const double haversine = north * north + std::cos(radians(0)) * std::cos(radians(2)) * (east * east);
  return Scalar::of_real(2 * earth_radius_km * std::asin(std::sqrt(std::clamp(haversine, 0.0, 1.0))));
}

}  // namespace

Functions risk_functions() {
  using enum Type;
  return {
      {"ip_prefix", {text, integer}, text, ip_prefix, 0, 0, check_prefix_length},
      {"distance_km", {number, number, number, number}, number, distance_km},
  };
}

}  // namespace tidegate::sql
