#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace tidegate {

using RedisCommand = std::vector<std::string>;

struct RedisReply {
  std::string error;  ///< Not empty if Redis refused the command.
  /// The elements of an array that are not arrays themselves, or else the one value. A nil is nullopt.
  std::vector<std::optional<std::string>> values;
  std::vector<RedisReply> arrays;  ///< The elements that are arrays.

  /// One of `values`; empty if it is nil or absent.
  std::string text(std::size_t index = 0) const {
    return index < values.size() ? values[index].value_or("") : "";
  }
};

/// Redis could not be reached, did not answer in time, or cannot serve for now. The message holds no secret.
class RedisUnreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Whether an error reply reports a temporary state of the server, such as a failover or a full disk.
bool is_retriable(std::string_view error);

}  // namespace tidegate
