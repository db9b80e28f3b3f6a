#include "cluster/network/link_options.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"

namespace tidegate::cluster {
namespace {

/// A host without a port gets port 0, which means any free one.
http::Address parse_flag(const std::string& text, std::string_view flag) {
  const bool is_host = text.ends_with(']') || (text.find(':') == std::string::npos &&
                                               text.find_first_not_of("0123456789") != std::string::npos);
  return http::parse_address(is_host ? text + ":0" : text, flag);
}

}  // namespace

LinkOptions LinkOptions::from_flags(const std::string& advertise, const std::string& bind, TlsFiles tls) {
  LinkOptions options{{"127.0.0.1"}, {"127.0.0.1"}, std::move(tls)};
  if (!bind.empty()) options.advertise = options.bind = parse_flag(bind, "--bind");
  if (!advertise.empty()) options.advertise = parse_flag(advertise, "--advertise");
  if (bind.empty()) options.bind = options.advertise;
  for (const http::Address* address : {&options.advertise, &options.bind}) {
    if (options.tls.is_used() || http::is_loopback(address->host)) continue;
    throw UsageError(
        fmt::format("{} is not on loopback, so links between nodes need mutual TLS: give --tls-ca, "
                    "--tls-cert and --tls-key",
                    address->host));
  }
  if (options.advertise.host == "0.0.0.0" || options.advertise.host == "::")
    throw UsageError(
        "--advertise must name this machine as other nodes reach it; only --bind can be every interface");
  options.tls.check();
  return options;
}

}  // namespace tidegate::cluster
