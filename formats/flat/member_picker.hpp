#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "base/record_layout.hpp"

namespace tidegate {

/// Finds the members of JSON objects by their names, fastest if they come in that order.
class MemberPicker {
 public:
  /// `owner` says in a warning whose members they are.
  explicit MemberPicker(std::string owner) : owner_(std::move(owner)) {}

  /// Returns its number. The name must outlive the picker.
  std::size_t want(std::string_view name);
  /// The JSON must be valid. The process warns once of each member that has a value and is not wanted.
  void read(std::string_view json);
  /// The same for a part of a Bytes. It is quicker where the objects have one layout.
  void read_padded(std::string_view json) {
    if (!layout_ || !layout_->read(json, values_.data())) read_and_learn(json);
  }
  /// Empty if the last object lacks it.
  std::string_view operator[](std::size_t number) const { return values_[number + 1]; }

 private:
  void read_and_learn(std::string_view json);

  std::string owner_;
  std::optional<RecordLayout> layout_;  ///< Of an object that had just the wanted members, in their order.
  std::size_t reads_since_learning_ = 0;
  std::vector<std::string_view> names_;
  std::vector<std::string_view> values_{1};  ///< A layout numbers its fields from 1.
};

}  // namespace tidegate
