#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "formats/parquet/run_reader.hpp"

namespace tidegate::pages {

/// The buffers of an Arrow array that is being filled.
struct FlatArray {
  char* validity = nullptr;  ///< A bit for each row, all of which are set at first.
  char* items = nullptr;     ///< For each row, its value, or where its text ends in four bytes.
  /// Returns room for at least so many bytes of text, which starts with the text so far.
  std::function<std::span<char>(std::size_t)> grow_text;
  std::span<char> text;
  std::size_t text_size = 0;
  std::size_t rows = 0;
  std::size_t nulls = 0;
};

/// Decodes the plain and the dictionary-encoded pages of a Parquet column that is not nested. It throws
/// std::invalid_argument for damage.
class FlatColumn {
 public:
  struct Page {
    std::size_t rows = 0;
    std::optional<std::string_view> levels;  ///< Only if the column is optional.
    std::string_view values;
    bool has_indexes = false;
  };

  /// So many bytes must be readable after a dictionary.
  static constexpr std::size_t dictionary_padding = 16;

  /// A value has 4 or 8 bytes. With 0, it is text after its length.
  explicit FlatColumn(std::size_t width) : width_(width) {}

  /// The bytes of both must stay until the next of their kind.
  void set_dictionary(std::string_view values, std::size_t count);
  void set_page(const Page& page);

  /// How many rows the page has left.
  std::size_t left() const { return page_.rows; }
  /// Adds no more rows than that.
  void read(std::size_t rows, FlatArray& out);

 private:
  static constexpr std::size_t step = 1024;

  void read_with_nulls(std::size_t rows, FlatArray& out);
  void read_values(std::size_t count, FlatArray& out);
  void read_indexed(std::size_t count, char* items, FlatArray& out);

  std::size_t width_;
  std::string_view dictionary_;
  std::size_t entries_ = 0;
  std::vector<Span> texts_;  ///< Those of the dictionary.
  Page page_;                ///< What is left of it.
  RunReader levels_;
  RunReader indexes_;
};

}  // namespace tidegate::pages
