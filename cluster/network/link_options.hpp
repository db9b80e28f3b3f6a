#pragma once

#include "cluster/network/tls.hpp"
#include "connectors/http/address.hpp"

namespace tidegate::cluster {

/// Where a node listens for other nodes, the address that it gives them, and its files for mutual TLS.
struct LinkOptions {
  /// `advertise` and `bind` may be empty. Throws a UsageError if a flag is invalid, or if an address is not
  /// on loopback and there is no TLS.
  static LinkOptions from_flags(const std::string& advertise, const std::string& bind, TlsFiles tls);

  http::Address advertise;  ///< Port 0 stands for the port that is bound.
  http::Address bind;
  TlsFiles tls;
};

}  // namespace tidegate::cluster
