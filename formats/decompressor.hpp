#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace tidegate {

/// Unpacks gzip or zstd, also several streams in a row. Damage is a Failure that names the input.
class Decompressor {
 public:
  static constexpr std::size_t magic_bytes = 4;

  /// Whether an input that starts like this is compressed, or may turn out to be.
  static bool may_fit(std::string_view start);
  /// Null if the input is not compressed.
  static std::unique_ptr<Decompressor> make(std::string_view start, const std::string& name);

  virtual ~Decompressor() = default;

  /// Takes bytes off the front of `packed`, and appends `most` bytes; fewer only if it needs more input.
  virtual void unpack(std::string_view& packed, std::size_t most, Bytes& out) = 0;
  /// Whether the input may end here.
  virtual bool is_whole() const = 0;
};

}  // namespace tidegate
