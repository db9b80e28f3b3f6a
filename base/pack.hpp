#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <msgpack/pack.hpp>
#include <string_view>

#include "base/bytes.hpp"
#include "base/number.hpp"
#include "base/time.hpp"

// Stored data is a flat sequence of msgpack integers and binaries, read back in the same order.
namespace tidegate {

/// Appends values to a buffer, which must outlive it.
class Packer {
 public:
  explicit Packer(Bytes& out) : packer_(out) {}

  Packer& integer(std::int64_t value) {
    packer_.pack_int64(value);
    return *this;
  }
  Packer& count(std::uint64_t value) { return integer(static_cast<std::int64_t>(value)); }
  /// A mark that no value can be taken for.
  Packer& mark() {
    packer_.pack_nil();
    return *this;
  }
  Packer& flag(bool value) { return integer(value ? 1 : 0); }
  Packer& position(Position value) { return integer(value.shown()); }
  template <class Tag>
  Packer& time(Instant<Tag> value) {
    return integer(value.nanos);
  }
  /// Packs the bit pattern, since msgpack's own packer rewrites some doubles as integers.
  Packer& real(double value) { return integer(std::bit_cast<std::int64_t>(value)); }
  Packer& number(Number value) { return real(value.nearest).integer(value.rest); }
  Packer& text(std::string_view value) {
    const auto size = static_cast<std::uint32_t>(value.size());
    packer_.pack_bin(size).pack_bin_body(value.data(), size);
    return *this;
  }

 private:
  msgpack::packer<Bytes> packer_;
};

/// Reads what a Packer wrote. Texts point into the input. Throws a Failure on any other shape.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes);
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker();

  bool done() const { return offset_ == bytes_.size(); }
  /// What has not been read yet.
  std::string_view rest() const { return bytes_.substr(offset_); }

  std::int64_t integer();
  std::uint64_t count() { return static_cast<std::uint64_t>(integer()); }
  /// Passes over a `Packer::mark` if one is next, and returns whether it was.
  bool take_mark() {
    const bool is_there = rest().starts_with('\xc0');
    offset_ += is_there ? 1 : 0;
    return is_there;
  }
  bool flag() { return integer() != 0; }
  Position position() {
    const std::int64_t value = integer();
    return value == -1 ? Position{} : Position{value};
  }
  EventTime event_time() { return {integer()}; }
  ArrivalTime arrival_time() { return {integer()}; }
  double real() { return std::bit_cast<double>(integer()); }
  Number number() { return {real(), static_cast<std::int16_t>(integer())}; }
  std::string_view text();

 private:
  struct Parser;
  const Parser& next();

  std::string_view bytes_;
  std::size_t offset_ = 0;
  std::unique_ptr<Parser> parser_;
};

}  // namespace tidegate
