#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "plan/plan.hpp"

namespace tidegate::debezium {

/// Turns Debezium's images of a row into plain JSON: decimals become numbers, and every spelling of the
/// placeholder for an unchanged value becomes the one that storage knows. One thread uses it.
class RowWriter {
 public:
  explicit RowWriter(const DebeziumRules& rules) : configured_(rules.decimals), scales_(configured_) {}

  /// The schema of the rows that follow; empty if they have none. Throws Unusable.
  void use_schema(std::string_view schema);

  /// Appends `row`, a valid JSON object. Placeholders get their values from `before`, if it has them.
  /// Throws Unusable.
  void append(Bytes& out, std::string_view row, std::string_view before = {}) const;

 private:
  using Scales = std::map<std::string, std::int32_t, std::less<>>;

  Scales configured_;
  Scales scales_;
  std::string schema_;  ///< Every message repeats it, so it is read only when it changes.
};

}  // namespace tidegate::debezium
