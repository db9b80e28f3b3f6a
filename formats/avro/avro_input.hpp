#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "base/fast_text.hpp"
#include "base/varint.hpp"
#include "formats/avro/avro_schema.hpp"

namespace tidegate::avro {

/// Takes Avro's binary encoding apart. Each function throws Undecodable if the bytes do not hold what it
/// takes. They are all inline, so that a loop over fields keeps both pointers in registers.
struct Input {
  static constexpr const char* cut_off = "the Avro record is cut off, or is not of its schema";

  [[gnu::always_inline]] explicit Input(std::string_view bytes)
      : at(bytes.data()), end(bytes.data() + bytes.size()) {}

  [[gnu::always_inline]] std::size_t left() const { return static_cast<std::size_t>(end - at); }

  [[gnu::always_inline]] std::int64_t take_long() {
    if (left() >= sizeof(Word)) {
      Word word = load<Word>(at);
      if (const Word lasts = ~word & in_every_byte(0x80); lasts != 0) {
        at += bytes_before(lasts) + 1;
        word &= (lasts ^ (lasts - 1)) & in_every_byte(0x7F);
        word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1U;
        word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2U;
        return unzigzag((word & 0x000000000FFFFFFF) | (word & 0x0FFFFFFF00000000) >> 4U);
      }
    }
    std::uint64_t bits = 0;
    for (unsigned shift = 0; at != end && shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(*at++);
      bits |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return unzigzag(bits);
    }
    refuse_value(cut_off);
  }

  /// A length or an index, which mostly has one byte. A negative one becomes too large for any use.
  [[gnu::always_inline]] std::size_t take_count() {
    if (at != end && (static_cast<std::uint8_t>(*at) & 0x81U) == 0) [[likely]]
      return static_cast<std::uint8_t>(*at++) >> 1U;
    return static_cast<std::size_t>(take_long());
  }

  /// How many items the next block of an array or a map has. After the last block it is 0.
  [[gnu::always_inline]] std::uint64_t take_block_count() {
    const std::int64_t stated = take_long();
    if (stated >= 0) return static_cast<std::uint64_t>(stated);
    // A negative count is followed by the size of its items.
    take_long();
    return 0 - static_cast<std::uint64_t>(stated);
  }

  [[gnu::always_inline]] std::string_view take(std::size_t size) {
    if (size > left()) refuse_value(cut_off);
    at += size;
    return {at - size, size};
  }

  [[gnu::always_inline]] std::string_view take_bytes() { return take(take_count()); }

  template <class Real>
  [[gnu::always_inline]] Real take_real() {
    return load<Real>(take(sizeof(Real)).data());
  }

  [[gnu::always_inline]] std::string_view take_boolean() {
    const char byte = take(1).front();
    if (byte != 0 && byte != 1) refuse_value("an Avro boolean is neither true nor false");
    return byte == 0 ? "false" : "true";
  }

  /// The symbol as JSON.
  [[gnu::always_inline]] std::string_view take_symbol(const Type& type) {
    const std::size_t index = take_count();
    if (index >= type.labels.size()) refuse_value("an Avro enum has no symbol of that number");
    return type.labels[index];
  }

  /// The branch of a union that follows, or any other type itself.
  [[gnu::always_inline]] const Type& take_branch(const Type& type) {
    if (type.kind != Kind::choice) return type;
    const std::size_t index = take_count();
    if (index >= type.parts.size()) refuse_value("an Avro union has no branch of that number");
    return *type.parts[index];
  }

  [[gnu::always_inline]] void expect_end() const {
    if (at != end) refuse_value("the message goes on after its Avro record, so it is not of its schema");
  }

  const char* at;
  const char* end;
};

}  // namespace tidegate::avro
