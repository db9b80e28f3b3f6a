#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/varint.hpp"
#include "formats/schemas/message_schema.hpp"

// Takes Protobuf's wire format apart. Each function throws Undecodable if the bytes do not hold what it
// takes.
namespace tidegate::protobuf {

enum class Wire : std::uint8_t { varint = 0, fixed64 = 1, sized = 2, group = 3, group_end = 4, fixed32 = 5 };

/// One value as it was sent.
struct WireValue {
  std::uint64_t bits = 0;
  std::string_view bytes;  ///< Of a sized value or a group.
};

struct WireField {
  int number = 0;
  Wire wire = Wire::varint;
  WireValue value;
};

inline constexpr const char* wire_fault = "the Protobuf message is cut off or damaged";

inline std::uint64_t take_number(std::string_view& rest) {
  const std::optional<std::uint64_t> number = take_varint(rest);
  if (!number) refuse_value(wire_fault);
  return *number;
}

/// Takes any value but a group.
inline WireValue take_wire_value(std::string_view& rest, Wire wire) {
  if (wire == Wire::varint) return {take_number(rest)};
  const std::uint64_t size = wire == Wire::sized ? take_number(rest) : wire == Wire::fixed64 ? 8 : 4;
  if (size > rest.size()) refuse_value(wire_fault);
  WireValue value{.bytes = rest.substr(0, size)};
  if (wire != Wire::sized) std::memcpy(&value.bits, rest.data(), size);
  rest.remove_prefix(size);
  return value;
}

inline WireField take_field(std::string_view& rest, std::size_t depth) {
  const std::uint64_t tag = take_number(rest);
  if (tag >> 3U == 0 || tag >> 32U != 0 || (tag & 7U) > 5) refuse_value(wire_fault);
  WireField field{static_cast<int>(tag >> 3U), static_cast<Wire>(tag & 7U)};
  if (field.wire == Wire::group) {
    ExpansionLimit::check_depth(depth);
    for (const char* const begin = rest.data();;) {
      field.value.bytes = {begin, rest.data()};
      const WireField inner = take_field(rest, depth + 1);
      if (inner.wire != Wire::group_end) continue;
      if (inner.number != field.number) refuse_value(wire_fault);
      break;
    }
  } else if (field.wire != Wire::group_end) {
    field.value = take_wire_value(rest, field.wire);
  }
  return field;
}

}  // namespace tidegate::protobuf
