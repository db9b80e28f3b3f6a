#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/redis/redis_reply.hpp"
#include "plan/plan.hpp"

// How values are laid out in Redis. Nothing here does I/O.
namespace tidegate {

/// The fields that tidegate keeps beside the values that it writes.
inline constexpr std::string_view time_member = "$time";
inline constexpr std::string_view version_member = "$version";
inline constexpr std::string_view deleted_member = "$deleted";
inline constexpr std::string_view key_member = "$key";

/// Whether a field is metadata of the stored value, and no part of it.
inline bool is_reserved(std::string_view name) {
  return name == time_member || name == version_member || name == key_member;
}

struct StoredValue {
  std::string values;  ///< A JSON object; empty if the store has none.
  EventTime time;      ///< Minus infinity if the store does not say.
  std::string fault;   ///< Not empty if the stored value cannot be decoded.
  /// Not empty if the value was decoded, but is not what the pipeline describes. Reading it again would not
  /// help.
  std::string mismatch;
  std::string key;  ///< The result of `ambiguous_key_parts`, if the value's writer stored it.
};

/// How one kind of store keeps a feature's values: the command that reads a key, and how to decode its reply.
class ValueLayout {
 public:
  virtual ~ValueLayout() = default;
  /// Returns an empty command if no stored value can have this key.
  virtual RedisCommand read_command(std::string_view key) const = 0;
  virtual StoredValue decode(const RedisReply& reply) = 0;
};

/// The plans must outlive the layout.
std::unique_ptr<ValueLayout> make_plain_layout(const StorePlan& store, const FeaturePlan& feature,
                                               const SourcePlan& source);

std::string redis_key(const StorePlan& store, const std::vector<std::string>& parts);
/// The parts as a JSON list if other parts may give the same Redis key, as (`a:b`, `c`) and (`a`, `b:c`) do.
/// Otherwise it is empty.
std::string ambiguous_key_parts(const StorePlan& store, const std::vector<std::string>& parts);

/// These convert between a hash's fields, which hold only text, and JSON. Text that is valid JSON stands for
/// that value, and any other text for a string.
std::string json_of_cell(std::string_view cell);
std::string cell_of_json(std::string_view json);

}  // namespace tidegate
