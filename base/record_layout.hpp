#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fast_text.hpp"

namespace tidegate {

/// A valid JSON record with its scalar values cut out, as a template for later records. One producer's
/// records nearly all share a layout. Text that has valid scalars in the same holes is valid too and has the
/// same fields, so it needs no full parse.
class RecordLayout {
 public:
  struct Scalar {
    std::string_view text;  ///< Points into the record.
    std::size_t field = 0;  ///< The index in `fields` at which `read` stores this value; 0 for none.
  };

  /// `scalars` must list every scalar of the record, in order.
  RecordLayout(std::string_view json, std::span<const Scalar> scalars);

  /// Whether `json` has this layout, and no escape in a value. If not, `fields` may be partly filled.
  /// `Bytes::padding` bytes past it must be readable.
  bool read(std::string_view json, std::string_view* fields) const;

 private:
  /// The text before a hole, or after the last.
  struct Piece {
    Piece(std::string_view between, std::size_t next_field);
    bool starts(const char* at, const char* end) const;

    std::array<Word, 2> head{};
    std::array<Word, 2> head_mask{};
    std::string text;
    std::size_t field;
  };

  std::vector<Piece> pieces_;
};

}  // namespace tidegate
