#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/record_layout.hpp"

namespace tidegate {

/// Finds the members of valid JSON objects that have the layout of an earlier one, which is far cheaper than
/// `for_each_member`. It learns only layouts without nested values.
class MemberScanner {
 public:
  /// Whether the object has the layout that was learnt last. `Bytes::padding` bytes past it must be readable.
  bool scan(std::string_view object) { return layout_ && layout_->read(object, values_.data()); }
  /// After a `scan` that succeeded: each member's JSON, in order, and the empty text for null.
  std::span<const std::string_view> values() const { return std::span(values_).subspan(1); }

  /// For an object that `scan` has refused. Returns whether its layout is now the one that is known. Mostly
  /// it is not, so that objects which all differ cost little.
  bool learn(std::string_view object);

 private:
  std::optional<RecordLayout> layout_;
  std::vector<std::string_view> values_;  ///< By the layout's numbers, which start at 1.
  std::size_t misses_ = 0;
};

}  // namespace tidegate
