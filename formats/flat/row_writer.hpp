#pragma once

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/fast_text.hpp"
#include "base/time_text.hpp"
#include "base/value.hpp"
#include "base/varint.hpp"
#include "plan/column_type.hpp"

namespace tidegate {

/// Writes values as those of typed columns, in the form that RowCursor reads. One thread uses it at a time.
class RowWriter {
 public:
  /// Times are read by the rules of the source that the values come from, or else as RFC 3339.
  explicit RowWriter(const TimeRules& times);

  /// Appends the value. A part of it that does not fit its type becomes null, and is noted in `misfit`,
  /// unless that has a sentence already.
  [[gnu::always_inline]] void write(const ColumnType& column, const Value& value, Bytes& out,
                                    std::string& misfit) {
    if (!write_number(column, value.kind, value.bits, out)) write_any(column, value, out, misfit);
  }
  /// The same for a computed number in a column of its own type. It writes nothing if it returns false.
  [[gnu::always_inline]] static bool write_number(const ColumnType& column, ValueKind kind,
                                                  std::uint64_t bits, Bytes& out) {
    if (kind == ValueKind::integer && column.kind == ColumnType::Kind::bigint && !column.is_narrow) {
      write_integer(static_cast<std::int64_t>(bits), out);
      return true;
    }
    const auto real = std::bit_cast<double>(bits);
    if (kind != ValueKind::real || column.kind != ColumnType::Kind::real || !std::isfinite(real))
      return false;
    write_real(real, out);
    return true;
  }

  static void write_null(Bytes& out) { out.append('\0'); }
  [[gnu::always_inline]] static void write_integer(std::int64_t number, Bytes& out) {
    char* const at = out.room(1 + max_varint_length);
    *at = not_null;
    out.commit(write_varint(at + 1, zigzag(number)));
  }
  [[gnu::always_inline]] static void write_real(double number, Bytes& out) {
    out.commit(store(store(out.room(1 + sizeof number), not_null), number));
  }
  static void write_boolean(bool flag, Bytes& out) { out.commit(store(store(out.room(2), not_null), flag)); }
  [[gnu::always_inline]] static void write_text(std::string_view text, Bytes& out) {
    char* const at = out.room(1 + max_varint_length + text.size());
    *at = not_null;
    out.commit(copy_text(write_varint(at + 1, zigzag(std::ssize(text))), text));
  }
  static void write_time(const ColumnType& type, EventTime time, Bytes& out);

 private:
  /// Avro's number of the second branch of a union.
  static constexpr char not_null = 2;

  void write_any(const ColumnType& column, const Value& value, Bytes& out, std::string& misfit);
  /// For the spellings that nearly all values have. It writes nothing if it returns false.
  bool write_usual(const ColumnType& type, const Value& value, Bytes& out) const;
  void write_part(const ColumnType& type, const Value& value, Bytes& out);
  /// These write nothing if they return false.
  bool write_typed(const ColumnType& type, const Value& value, Bytes& out);
  bool write_calendar(const ColumnType& type, const Value& value, Bytes& out) const;
  bool write_list(const ColumnType& type, const Value& value, Bytes& out);
  bool write_record(const ColumnType& type, const Value& value, Bytes& out);

  TimeReader zoned_;
  TimeReader local_;
  TimeReader plain_{{}};
  const ColumnType* column_ = nullptr;  ///< The one that is being written, as the next is its note.
  std::string* misfit_ = nullptr;
};

}  // namespace tidegate
