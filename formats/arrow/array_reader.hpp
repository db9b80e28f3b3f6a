#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/column.hpp"
#include "base/field_reader.hpp"
#include "formats/arrow/arrow_type.hpp"

namespace tidegate {

/// Makes columns of valid Arrow arrays. Each value becomes the text that it would have in JSON, so a record
/// gives the same answers in either format. One thread uses it at a time.
class ArrayReader {
 public:
  /// What the slot of a `bad` value holds.
  enum class Fault : std::uint8_t { none, not_utf8, too_long };

  /// How much more room it may ask of its Bytes than it fills.
  static constexpr std::size_t slack = std::size_t{16} << 10U;

  /// Begins a batch, whose text goes to the end of `out`. A list or a map is given up beyond `longest_value`.
  void start(Bytes& out, std::size_t longest_value);

  /// The column of `count` values from `first` on. Throws a Failure if the batch grows beyond all bounds.
  Column read(const ArrowType& type, const ArrowArray& array, std::size_t first, std::size_t count);

  /// The same for a type of `Kind::integer`, whose values stay integers.
  static Column read_integers(const ArrowType& type, const ArrowArray& array, std::size_t first,
                              std::size_t count);

  /// No row has more text than this in the columns that were read since `start`, short values aside.
  std::size_t longest_row() const { return longest_row_; }
  bool has_faults() const { return has_faults_; }

 private:
  // An `index` counts from the start of the array's buffers, and so includes its offset.
  template <class Offset>
  std::size_t read_texts(const ArrowType& type, const ArrowArray& array, std::size_t index, Column& column);
  std::size_t read_value(const ArrowType& type, const ArrowArray& array, std::size_t index, Column& column,
                         std::size_t row);
  void append(const ArrowType& type, const ArrowArray& array, std::size_t index);
  void append_text(const ArrowType& type, std::string_view text);
  bool append_embedded_json(std::string_view text);
  void append_elements(const ArrowType& type, const ArrowArray& array, std::size_t index);
  void append_entry(const ArrowType& type, const ArrowArray& entries, std::size_t index);

  Bytes* out_ = nullptr;
  std::size_t longest_value_ = 0;
  std::size_t longest_row_ = 0;
  std::size_t value_begin_ = 0;
  Fault fault_ = Fault::none;  ///< Of the value that is being written.
  bool has_faults_ = false;
  FieldReader embedded_{FieldReader::Origin::outside};
  FieldId embedded_field_ = embedded_.want("v");
  Bytes spare_;
};

}  // namespace tidegate
