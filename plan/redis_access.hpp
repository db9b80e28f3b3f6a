#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "plan/plan.hpp"

namespace tidegate {

struct RedisAddress {
  std::string host;  ///< Without brackets.
  std::uint16_t port = 0;

  std::strong_ordering operator<=>(const RedisAddress&) const = default;
};

/// What it takes to reach a store, beyond one plain server's address and a password. Each node of a tidegate
/// cluster may have its own, so none of it is stored or compared.
struct RedisAccess {
  /// Further Sentinels, or further nodes of a Redis Cluster, for when the store's own address is down.
  std::vector<RedisAddress> more_addresses;
  bool is_cluster = false;
  std::size_t replicas = 0;  ///< How many replicas must have a write before it counts as acknowledged.

  std::string sentinel_master;  ///< If it is not empty, the store's addresses are those of Sentinels.
  std::string sentinel_user;
  std::string sentinel_password;  ///< A secret.

  bool uses_tls = false;
  std::string ca;  ///< The path of a PEM file, like the next two. Empty for the system's authorities.
  std::string client_cert;
  std::string client_key;
  std::string server_name;  ///< The name that certificates must have. Empty for each server's own host.
};

/// The result lives as long as the store.
inline const RedisAccess& access_of(const StorePlan& store) {
  static const RedisAccess plain;
  return store.access ? *store.access : plain;
}

/// All the addresses that the pipeline gives, in its order.
inline std::vector<RedisAddress> addresses_of(const StorePlan& store) {
  std::vector<RedisAddress> addresses{{store.host, store.port}};
  for (const RedisAddress& address : access_of(store).more_addresses) addresses.push_back(address);
  return addresses;
}

}  // namespace tidegate
