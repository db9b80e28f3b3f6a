#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/buffer.hpp"
#include "base/bytes.hpp"
#include "base/fast_text.hpp"
#include "formats/parquet/value_dictionary.hpp"

namespace tidegate::pages {

/// A column of a Parquet file: one that is not nested, or a leaf of one that is.
struct LeafColumn {
  enum class Kind : std::uint8_t { boolean, int32, int64, uint64, float32, float64, decimal, text };

  Kind kind = Kind::text;
  std::size_t width = 0;  ///< The bytes of a value. 0 for text.
  std::uint16_t max_definition = 0;
  std::uint16_t max_repetition = 0;
  bool may_repeat_values = true;  ///< Otherwise no dictionary is tried.
};

/// Encodes one column of one row group as data pages of version 1. They have dictionary indexes until that
/// stops paying, and plain values from then on.
class ColumnEncoder {
 public:
  struct Page {
    std::size_t entries = 0;  ///< Values, nulls and empty lists.
    bool has_indexes = false;
  };
  /// As Parquet's statistics have them.
  struct Bounds {
    std::string least;
    std::string greatest;
  };

  explicit ColumnEncoder(const LeafColumn& column)
      : column_(column), dictionary_(column.width), uses_dictionary_(column.may_repeat_values) {}
  const LeafColumn& column() const { return column_; }

  /// Starts an entry. One that has the greatest definition level must then be given its value.
  [[gnu::always_inline]] void add_levels(std::uint16_t definition, std::uint16_t repetition) {
    definitions_.push_back(definition);
    if (column_.max_repetition > 0) repetitions_.push_back(repetition);
  }
  /// A boolean is given as a `std::uint16_t`.
  template <class Number>
  [[gnu::always_inline]] void add_number(Number number) {
    values_.commit(store(values_.room(sizeof number), number));
  }
  [[gnu::always_inline]] void add_text(std::string_view text) {
    char* const length = values_.room(sizeof(std::uint32_t) + text.size());
    values_.commit(copy_text(store(length, static_cast<std::uint32_t>(text.size())), text));
  }
  /// Its highest byte comes first. Those beyond the column's width must only repeat the sign.
  void add_decimal(std::string_view bytes) { values_.append(bytes.substr(bytes.size() - column_.width)); }

  /// Starts several entries of a column that is in no list. Returns where their definition levels go, and
  /// where the values of those that have one do. `close_entries` takes the end of those.
  std::pair<std::uint16_t*, char*> open_entries(std::size_t count) {
    definitions_.resize(definitions_.size() + count);
    return {definitions_.end() - count, values_.room(count * column_.width)};
  }
  void close_entries(const char* end) { values_.commit(end); }

  /// Appends the entries since the last page to `body`.
  Page finish_page(Bytes& body);

  // These are of the pages so far.
  const ValueDictionary& dictionary() const { return dictionary_; }
  std::size_t nulls() const { return nulls_; }
  /// Nothing if there is no value.
  const std::optional<Bounds>& bounds() const { return bounds_; }

 private:
  void widen_bounds(std::string_view values);

  LeafColumn column_;
  Buffer<std::uint16_t> definitions_;
  Buffer<std::uint16_t> repetitions_;
  Bytes values_;
  ValueDictionary dictionary_;
  bool uses_dictionary_;
  std::size_t nulls_ = 0;
  std::optional<Bounds> bounds_;
};

}  // namespace tidegate::pages
