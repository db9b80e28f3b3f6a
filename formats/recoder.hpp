#pragma once

#include <iconv.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/bytes.hpp"
#include "base/utf8.hpp"

namespace tidegate {

/// Why a record whose bytes do not fit the source's encoding is refused.
inline constexpr const char* wrong_encoding =
    "the bytes do not fit the source's `encoding`, which is UTF-8 unless set; name the one that the file was "
    "saved in, such as \"windows-1252\" or \"utf-16le\"";

/// Whether that is the likely cause of a record that cannot be parsed. ASCII in UTF-16 is valid UTF-8, but
/// has zero bytes.
inline bool is_in_other_encoding(std::string_view record) {
  return !is_utf8(record) || record.find('\0') != std::string_view::npos;
}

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
