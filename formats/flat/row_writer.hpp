#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/time_text.hpp"
#include "base/value.hpp"
#include "plan/column_type.hpp"

namespace tidegate {

/// Writes values as those of typed columns, in the form that RowCursor reads. One thread uses it at a time.
class RowWriter {
 public:
  /// Times are read by the rules of the source that the values come from, or else as RFC 3339.
  explicit RowWriter(const TimeRules& times);

  /// Appends the value. A part of it that does not fit its type becomes null, and is noted in `misfit`,
  /// unless that has a sentence already.
  void write(const ColumnType& column, const Value& value, Bytes& out, std::string& misfit);

  static void write_null(Bytes& out) { out.append('\0'); }
  static void write_integer(std::int64_t number, Bytes& out);
  static void write_boolean(bool flag, Bytes& out);
  static void write_text(std::string_view text, Bytes& out);
  static void write_time(const ColumnType& type, EventTime time, Bytes& out);

 private:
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
