#include "formats/flat/csv_rows.hpp"

#include <algorithm>
#include <array>

#include "base/json_text.hpp"
#include "formats/arrow/scalar_text.hpp"
#include "formats/flat/row_cursor.hpp"

namespace tidegate {
namespace {

/// Apostrophes are passed over, so that taking the first one off such a text always restores it.
bool looks_like_formula(std::string_view text) {
  constexpr std::array<std::string_view, 11> starts{"=",  "+",  "-",  "@",  "\t", "\r",
                                                    "\n", "＝", "＋", "－", "＠"};
  text.remove_prefix(std::min(text.size(), text.find_first_not_of("' ")));
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

void append_text_cell(std::string_view text, Bytes& out) {
  // Where the locale parts cells by another mark, a formula could otherwise start after that.
  const bool is_quoted = text.empty() || text.find_first_of(",;|\"\t\r\n ") != std::string_view::npos ||
                         text == "NULL" || text == "\\N";
  if (is_quoted) out.append('"');
  if (looks_like_formula(text)) out.append('\'');
  for (const char byte : text) {
    if (byte == '"') out.append('"');
    out.append(byte);
  }
  if (is_quoted) out.append('"');
}

/// For a type whose values are short, and need no escapes.
void append_scalar(const ColumnType& type, RowCursor& row, Bytes& out) {
  using enum ColumnType::Kind;
  constexpr std::int64_t seconds_per_day = 86'400;
  char* const at = out.room(scalars::max_scalar_length);
  if (type.kind == boolean) return out.commit(copy_text(at, row.boolean() ? "true" : "false"));
  if (type.kind == bigint) return out.commit(write_integer(at, row.integer()));
  if (type.kind == real) return out.commit(scalars::write_shortest(at, row.real()));
  if (type.kind == date)
    return out.commit(scalars::CalendarWriter(0).write_date(at, row.integer() * seconds_per_day));
  if (type.kind == timestamp) {
    scalars::CalendarWriter calendar(type.has_nanos ? 9 : 6);
    return out.commit(type.zone.empty() ? calendar.write_local(at, row.integer())
                                        : calendar.write_utc(at, row.integer()));
  }
  const RowCursor::Wide number = row.wide();
  out.commit(scalars::write_decimal(at, number.data(), number.size(), type.scale));
}

void append_as_json(const ColumnType& type, RowCursor& row, Bytes& out) {
  using enum ColumnType::Kind;
  const auto append_child = [&](const ColumnType& child) {
    if (!row.is_null()) return append_as_json(child, row, out);
    out.append("null");
  };
  if (type.kind == varchar) {
    append_json_string(out, row.text());
  } else if (type.kind == json) {
    out.append(row.text());
  } else if (type.kind == list) {
    out.append('[');
    const std::int64_t count = row.integer();
    for (std::int64_t element = 0; element < count; ++element) {
      if (element > 0) out.append(',');
      append_child(type.children.front());
    }
    if (count > 0) row.integer();
    out.append(']');
  } else if (type.kind == record) {
    for (const ColumnType& member : type.children) {
      out.append(&member == type.children.data() ? '{' : ',');
      append_json_string(out, member.name);
      out.append(':');
      append_child(member);
    }
    out.append('}');
  } else {
    const std::string_view quote = type.kind == date || type.kind == timestamp ? "\"" : "";
    out.append(quote);
    append_scalar(type, row, out);
    out.append(quote);
  }
}

}  // namespace

std::string csv_header_of(const ColumnType& row) {
  Bytes out;
  for (const ColumnType& column : row.children) {
    if (!out.empty()) out.append(',');
    append_text_cell(column.name, out);
  }
  return std::string(out.view()) + '\n';
}

void append_csv_row(const ColumnType& type, std::string_view row, Bytes& out) {
  using enum ColumnType::Kind;
  RowCursor cursor(row);
  for (const ColumnType& column : type.children) {
    if (&column != type.children.data()) out.append(',');
    if (cursor.is_null()) continue;
    if (column.kind == varchar || column.kind == json) {
      append_text_cell(cursor.text(), out);
    } else if (column.kind == list || column.kind == record) {
      Bytes nested;
      append_as_json(column, cursor, nested);
      append_text_cell(nested.view(), out);
    } else {
      append_scalar(column, cursor, out);
    }
  }
}

}  // namespace tidegate
