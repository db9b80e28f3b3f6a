#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/redis/redis_reply.hpp"
#include "plan/redis_access.hpp"

// Where a Redis Cluster keeps each key. Nothing here does I/O.
namespace tidegate {

inline constexpr std::size_t slot_count = 16384;

/// The hash slot of a key, or of the first `{tag}` in it.
std::size_t slot_of(std::string_view key);

/// An address as a server gives it. Without a host it means `own_host`, that of the server itself. Returns
/// nothing unless the port is valid and the host is a printable name.
std::optional<RedisAddress> announced_address(std::string_view host, std::string_view port,
                                              const std::string& own_host);

/// A MOVED or an ASK error.
struct Redirect {
  RedisAddress to;
  std::size_t slot = 0;
  bool is_ask = false;  ///< The slot is being migrated, and only this one command goes to the other node.

  /// Returns nothing for any other error. `own_host` is that of the node that gave it.
  static std::optional<Redirect> read(std::string_view error, const std::string& own_host);
};

/// The master of each slot.
class SlotMap {
 public:
  /// Reads the reply to CLUSTER SLOTS from the node at `own_host`. Ranges that are not valid are left out,
  /// and so are nodes beyond the first 4,096.
  static SlotMap read(const RedisReply& reply, const std::string& own_host);

  bool empty() const { return ranges_.empty(); }
  /// Null if no node serves the slot.
  const RedisAddress* master_of(std::size_t slot) const;
  /// Each master once, in the order of their slots.
  std::vector<RedisAddress> masters() const;
  /// Each master and each replica once.
  const std::vector<RedisAddress>& nodes() const { return nodes_; }

 private:
  struct Range {
    std::size_t first = 0;
    std::size_t master = 0;  ///< An index into `nodes_`.
  };

  std::map<std::size_t, Range> ranges_;  ///< By their last slots.
  std::vector<RedisAddress> nodes_;
};

}  // namespace tidegate
