#pragma once

#include <string>
#include <string_view>
#include <vector>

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
  /// Empty if the last object lacks it.
  std::string_view operator[](std::size_t number) const { return values_[number]; }

 private:
  std::string owner_;
  std::vector<std::string_view> names_;
  std::vector<std::string_view> values_;
};

}  // namespace tidegate
