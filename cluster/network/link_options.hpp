#pragma once

#include "cluster/network/tls.hpp"
#include "connectors/http/address.hpp"

namespace tidegate::cluster {

/// Where a node listens for its peers, where they reach it, and how both prove who they are.
struct LinkOptions {
  /// Either text may be empty. Throws a UsageError, also if an address is off loopback and there is no TLS.
  static LinkOptions from_flags(const std::string& advertise, const std::string& bind, TlsFiles tls);

  http::Address advertise;  ///< Port 0 stands for the port that is bound.
  http::Address bind;
  TlsFiles tls;
};

}  // namespace tidegate::cluster
