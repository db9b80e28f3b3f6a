#pragma once

#include <cstdint>
#include <string_view>

#include "base/failure.hpp"
#include "base/varint.hpp"

// The integers of Avro and of Thrift's compact protocol. Each function takes what it reads off the front of
// its input, and throws a Failure if that is too short.
namespace tidegate::iceberg {

inline std::string_view take_bytes_of(std::string_view& input, std::uint64_t count) {
  if (count > input.size()) throw Failure("it is cut short");
  const std::string_view taken = input.substr(0, count);
  input.remove_prefix(count);
  return taken;
}

inline std::uint64_t take_varint(std::string_view& input) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(take_bytes_of(input, 1).front());
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  throw Failure("a number in it is too long");
}

inline std::int64_t take_zigzag(std::string_view& input) {
  return unzigzag(take_varint(input));
}

}  // namespace tidegate::iceberg
