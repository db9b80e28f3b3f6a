#pragma once

#include <optional>
#include <string>

#include "connectors/http/address.hpp"

namespace tidegate::cluster {

/// Finds, in figures, a host at which the address takes connections within a second. CAF has one thread that
/// makes every connection, and would wait minutes for a machine that is gone.
std::optional<std::string> find_reachable_host(const http::Address& address);

}  // namespace tidegate::cluster
