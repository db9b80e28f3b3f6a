#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/number.hpp"
#include "base/pack.hpp"

// A value that `min` and `max` take and a Number cannot hold. Its bytes are its kind and then a form whose
// byte order is the values' order: a wide integer's 16 bytes, a time's 8 bytes and its text, or a text.
namespace tidegate {

/// The numbers are part of the state format.
enum class SortableKind : std::uint8_t { wide_integer = 0, time = 1, text = 2 };

std::string sortable_integer(WideInteger number);
std::string sortable_time(EventTime time, std::string_view text);
std::string sortable_text(std::string_view text);

bool is_sortable(std::string_view bytes);
inline SortableKind kind_of_sortable(std::string_view sortable) {
  return static_cast<SortableKind>(sortable.front());
}
WideInteger integer_of_sortable(std::string_view sortable);
/// Appends the value as JSON.
void append_sortable(Bytes& out, std::string_view sortable);

/// How many sortable values there are of each kind, and the least and greatest.
class SortableBounds {
 public:
  struct Range {
    std::int64_t count = 0;
    std::string least;
    std::string greatest;
  };

  const Range& of(SortableKind kind) const { return ranges_[static_cast<std::size_t>(kind)]; }

  void add(std::string_view sortable) { widen(1, sortable, sortable); }
  /// Adds `count` values of one kind, by their bounds.
  void widen(std::int64_t count, std::string_view least, std::string_view greatest);
  void merge(const SortableBounds& other);

  void pack(Packer& out) const;
  /// Throws a Failure unless the ranges are sound, with at most `most` values in all.
  void unpack(Unpacker& in, std::int64_t most);

 private:
  std::array<Range, 3> ranges_;
};

}  // namespace tidegate
