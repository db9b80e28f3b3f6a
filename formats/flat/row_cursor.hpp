#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "base/fast_text.hpp"
#include "base/varint.hpp"

namespace tidegate {

/// Reads a row that a RowWriter has written. Such a row is a record in Avro's binary encoding, in which every
/// value is a union of null and its type. So it goes to a topic as it is.
class RowCursor {
 public:
  /// A decimal or a `ubigint`, with its lowest byte first.
  using Wide = std::array<char, 16>;

  explicit RowCursor(std::string_view row) : at_(row.data()) {}

  /// Call before each value.
  bool is_null() { return *at_++ == 0; }

  bool boolean() { return *at_++ != 0; }
  /// Also a date, a timestamp, or the length of a list. A list that has elements is followed by a 0.
  std::int64_t integer() { return unzigzag(read_varint(at_)); }
  double real() {
    at_ += sizeof(double);
    return load<double>(at_ - sizeof(double));
  }
  std::string_view text() {
    const auto size = static_cast<std::size_t>(integer());
    at_ += size;
    return {at_ - size, size};
  }
  Wide wide() {
    Wide bytes{};
    std::ranges::reverse_copy(text(), bytes.begin());
    return bytes;
  }

 private:
  const char* at_;
};

}  // namespace tidegate
