#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_scan.hpp"
#include "base/value.hpp"

namespace tidegate {

/// A valid JSON record with its scalar values cut out, as a template for later records. One producer's
/// records nearly all share a layout. Text that has valid scalars in the same holes is valid too and has the
/// same fields, so it needs no full parse.
class RecordLayout {
 public:
  struct Scalar {
    std::string_view text;  ///< Points into the record.
    std::size_t field = 0;  ///< The number under which `read` gives this value; 0 for none.
  };

  /// `scalars` must list every scalar of the record, in order.
  RecordLayout(std::string_view json, std::span<const Scalar> scalars);

  /// Whether `json` has this layout, and no escape in a value. It calls `take(field, kind, text)` for each
  /// value, also on the way to saying no. A string's text lacks its quotes. `Bytes::padding` bytes past
  /// `json` must be readable.
  template <class Take>
  [[gnu::always_inline]] bool read(std::string_view json, Take take) const {
    const char* at = json.data();
    const char* const end = at + json.size();
    for (const Piece *piece = pieces_.data(), *last = &pieces_.back();; ++piece) {
      const char* begin = at + piece->text.size();
      if (begin > end || !piece->starts(at)) return false;
      if (piece == last) return begin == end;
      ValueKind kind = ValueKind::number;
      const char* value_end = nullptr;
      if (*begin == '"') {
        kind = ValueKind::text;
        value_end = find_special(++begin, end);
        if (*value_end != '"') [[unlikely]]
          value_end = find_quote(value_end, end);
        if (value_end == nullptr) return false;
        at = value_end + 1;
      } else {
        if (*begin > '9') kind = *begin == 'n' ? ValueKind::null : ValueKind::json;
        at = value_end = *begin > '9' ? skip_word(begin) : skip_number(begin, end);
        if (at == nullptr) return false;
      }
      if (piece->field != 0) take(piece->field, kind, std::string_view(begin, value_end));
    }
  }

  /// The same, storing each value's JSON in `fields`, and the empty text for null.
  bool read(std::string_view json, std::string_view* fields) const;

 private:
  /// The text before a hole, or after the last.
  struct Piece {
    Piece(std::string_view between, std::size_t next_field);
    [[gnu::always_inline]] bool starts(const char* at) const {
      return (~bits_of(load<TextVector>(at) == head) & head_bits) == 0 &&
             (text.size() <= sizeof head || std::memcmp(at, text.data(), text.size()) == 0);
    }

    TextVector head{};
    unsigned head_bits;
    std::size_t field;
    std::string text;
  };

  // These return null where the text is not valid.
  static const char* find_quote(const char* at, const char* end);
  static const char* skip_word(const char* at);

  std::vector<Piece> pieces_;
};

}  // namespace tidegate
