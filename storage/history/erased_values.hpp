#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Finds erased values in what the records of one source have become.
class ErasedValues {
 public:
  /// The topology must outlive it.
  ErasedValues(const Topology& topology, std::size_t source);

  /// Whether one of these fields, or a member of one, can hold such a value. The empty name is a whole
  /// record.
  bool concerns(const std::vector<std::string>& names) const;

  /// Whether a key of these fields has one. `time` is that of the key's record.
  bool is_in_key(std::string_view key, const std::vector<std::string>& names, EventTime time) const;
  /// The same for a text that may be of any field.
  bool is_any(std::string_view key_text, EventTime time) const;

  /// The JSON of a field's value with null for each such value. Nothing if it has none.
  std::optional<std::string> without(const Value& value, std::string_view name, EventTime time) const;

 private:
  std::optional<std::string> without_field(std::string_view json, const std::string& field,
                                           std::string_view path, EventTime time) const;

  const Erasures& erasures_;
  std::vector<std::string> fields_;
};

/// The fields of a key that starts with its slice, if the source has slices.
std::vector<std::string> with_slice_field(const SourcePlan& source, std::vector<std::string> fields);

}  // namespace tidegate
