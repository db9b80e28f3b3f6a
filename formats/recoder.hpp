#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/bytes.hpp"

namespace tidegate {

/// Turns text in another encoding into UTF-8.
class Recoder {
 public:
  static bool knows(const std::string& encoding);
  /// Throws a Failure if it does not know the encoding.
  explicit Recoder(const std::string& encoding);

  /// Returns how much of `text` it has used: all but half a character at the end. What is no character
  /// becomes a byte that is not UTF-8, so that its record is rejected and no other.
  std::size_t convert(std::string_view text, Bytes& out);

 private:
  struct Close {
    void operator()(iconv_t converter) const { ::iconv_close(converter); }
  };

  std::unique_ptr<std::remove_pointer_t<iconv_t>, Close> converter_;
  std::size_t unit_bytes_ = 1;
};

}  // namespace tidegate
