#include "formats/arrow/array_reader.hpp"

#include <absl/strings/escaping.h>
#include <arrow/c/abi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <string>
#include <utility>

#include "base/json_text.hpp"
#include "base/prefetch.hpp"
#include "base/text_scan.hpp"
#include "base/utf8.hpp"
#include "formats/arrow/scalar_text.hpp"

namespace tidegate {
namespace {

const char* buffer_of(const ArrowArray& array, std::size_t number) {
  return static_cast<const char*>(array.buffers[number]);
}

std::size_t offset_of(const ArrowArray& array) {
  return static_cast<std::size_t>(array.offset);
}

bool bit_at(const char* bits, std::size_t index) {
  return (static_cast<unsigned char>(bits[index / 8]) >> index % 8 & 1U) != 0;
}

/// Null if every value is valid.
const char* validity_of(const ArrowArray& array) {
  return array.null_count == 0 || array.n_buffers == 0 ? nullptr : buffer_of(array, 0);
}

template <class Item>
Item item_at(const char* items, std::size_t index) {
  return load<Item>(items + index * sizeof(Item));
}

std::uint64_t unsigned_at(const char* items, std::size_t width, std::size_t index) {
  if (width == 8) return item_at<std::uint64_t>(items, index);
  if (width == 4) return item_at<std::uint32_t>(items, index);
  return width == 2 ? item_at<std::uint16_t>(items, index) : item_at<std::uint8_t>(items, index);
}

std::int64_t signed_at(const char* items, std::size_t width, std::size_t index) {
  const std::size_t unused = 64 - 8 * width;
  return static_cast<std::int64_t>(unsigned_at(items, width, index) << unused) >> unused;
}

std::string_view bytes_at(const ArrowType& type, const ArrowArray& array, std::size_t index) {
  const char* const items = buffer_of(array, 1);
  if (type.layout == ArrowType::Layout::fixed) return {items + index * type.width, type.width};
  if (type.layout == ArrowType::Layout::offsets) {
    const std::size_t begin = unsigned_at(items, type.width, index);
    return {buffer_of(array, 2) + begin, unsigned_at(items, type.width, index + 1) - begin};
  }
  // A view has a size, and then up to twelve bytes, or else four of them, a buffer's number and an offset.
  const char* const view = items + index * 16;
  const auto size = load<std::uint32_t>(view);
  if (size <= 12) return {view + 4, size};
  return {buffer_of(array, 2 + load<std::uint32_t>(view + 8)) + load<std::uint32_t>(view + 12), size};
}

/// Calls `use(kind, write)` if the type's values are short and need no escapes, so that a loop over them has
/// no choice to make. `write(out, index)` returns the end of the text, or null for a value that counts as
/// null.
template <class Use>
bool with_scalar_writer(const ArrowType& type, const ArrowArray& array, Use use) {
  using enum ArrowType::Kind;
  if (array.n_buffers < 2) return false;
  const char* const items = buffer_of(array, 1);
  const std::size_t width = type.width;
  scalars::CalendarWriter calendar(type.kind == decimal ? 0 : type.scale);
  switch (type.kind) {
    case boolean:
      use(ValueKind::json,
          [=](char* out, std::size_t at) { return copy_text(out, bit_at(items, at) ? "true" : "false"); });
      return true;
    case integer:
      use(ValueKind::number,
          [=](char* out, std::size_t at) { return write_whole(out, signed_at(items, width, at)); });
      return true;
    case unsigned_integer:
      use(ValueKind::number, [=](char* out, std::size_t at) {
        return std::to_chars(out, out + max_integer_length, unsigned_at(items, width, at)).ptr;
      });
      return true;
    case real:
      use(ValueKind::number, [=](char* out, std::size_t at) {
        if (width == sizeof(double)) {
          const auto number = item_at<double>(items, at);
          return scalars::write_double(out, number, logical::ten_thousandths(number));
        }
        return width == sizeof(float) ? scalars::write_shortest(out, item_at<float>(items, at))
                                      : scalars::write_half(out, item_at<std::uint16_t>(items, at));
      });
      return true;
    case decimal:
      use(ValueKind::number, [&](char* out, std::size_t at) {
        return scalars::write_decimal(out, items + at * width, width, type.scale);
      });
      return true;
    case date:
      use(ValueKind::text, [&](char* out, std::size_t at) {
        return calendar.write_date(out, signed_at(items, width, at) * (width == 4 ? 86'400 : 1));
      });
      return true;
    case time:
      use(ValueKind::text, [&](char* out, std::size_t at) {
        return calendar.write_time_of_day(out, signed_at(items, width, at));
      });
      return true;
    case timestamp:
      use(ValueKind::text, [&](char* out, std::size_t at) {
        return calendar.write_utc(out, item_at<std::int64_t>(items, at)) - (type.zone.empty() ? 1 : 0);
      });
      return true;
    case uuid:
      use(ValueKind::text,
          [=](char* out, std::size_t at) { return scalars::write_uuid(out, items + at * width); });
      return true;
    default:
      return false;
  }
}

template <class Write>
void write_scalars(ValueKind kind, Write write, const char* validity, std::size_t index, Column& column,
                   Bytes& out) {
  constexpr std::size_t step = ArrayReader::slack / scalars::max_scalar_length;
  const ColumnTarget target = column.target();
  for (std::size_t row = 0, rows = column.size(); row < rows;) {
    char* at = out.room(step * scalars::max_scalar_length);
    const char* const base = out.data();
    for (const std::size_t stop = std::min(rows, row + step); row < stop; ++row) {
      char* const end =
          validity == nullptr || bit_at(validity, index + row) ? write(at, index + row) : nullptr;
      if (end == nullptr) continue;
      target.set(row, kind, static_cast<std::size_t>(at - base), static_cast<std::size_t>(end - at));
      at = end;
    }
    out.commit(at);
  }
}

/// As `write_scalars`, in two short loops, of which the processor can overlap more turns than of one long
/// one.
void write_doubles(const char* items, Column& column, Bytes& out) {
  constexpr std::size_t step = ArrayReader::slack / scalars::max_scalar_length;
  const ColumnTarget target = column.target();
  std::array<std::uint64_t, step> scaled{};
  for (std::size_t first = 0; first < column.size(); first += step) {
    const std::size_t count = std::min(step, column.size() - first);
    for (std::size_t row = 0; row < count; ++row)
      scaled[row] = logical::ten_thousandths(item_at<double>(items, first + row));
    char* at = out.room(ArrayReader::slack);
    const char* const base = out.data();
    for (std::size_t row = first; row < first + count; ++row) {
      prefetch_line(items + (row + 2 * step) * sizeof(double));
      char* const end = scalars::write_double(at, item_at<double>(items, row), scaled[row - first]);
      if (end == nullptr) continue;
      target.set(row, ValueKind::number, static_cast<std::size_t>(at - base),
                 static_cast<std::size_t>(end - at));
      at = end;
    }
    out.commit(at);
  }
}

}  // namespace

void ArrayReader::start(Bytes& out, std::size_t longest_value) {
  out_ = &out;
  longest_value_ = longest_value;
  longest_row_ = 0;
  has_faults_ = false;
}

Column ArrayReader::read(const ArrowType& type, const ArrowArray& array, std::size_t first,
                         std::size_t count) {
  Column column(count);
  const std::size_t index = offset_of(array) + first;
  const auto write_all = [&](ValueKind kind, auto write) {
    write_scalars(kind, write, validity_of(array), index, column, *out_);
  };
  if (type.kind == ArrowType::Kind::real && type.width == sizeof(double) && validity_of(array) == nullptr) {
    write_doubles(buffer_of(array, 1) + index * sizeof(double), column, *out_);
    return column;
  }
  if (count == 0 || with_scalar_writer(type, array, write_all)) return column;
  const bool is_text = type.kind == ArrowType::Kind::text || type.kind == ArrowType::Kind::binary;
  std::size_t longest = 0;
  if (is_text && type.layout == ArrowType::Layout::offsets) {
    longest = type.width == 4 ? read_texts<std::uint32_t>(type, array, index, column)
                              : read_texts<std::uint64_t>(type, array, index, column);
  } else {
    for (std::size_t row = 0; row < count; ++row)
      longest = std::max(longest, read_value(type, array, index + row, column, row));
  }
  longest_row_ += longest;
  return column;
}

Column ArrayReader::read_integers(const ArrowType& type, const ArrowArray& array, std::size_t first,
                                  std::size_t count) {
  Column column(count);
  const std::size_t index = offset_of(array) + first;
  const std::size_t width = type.width;
  const char* const items = buffer_of(array, 1);
  const char* const validity = validity_of(array);
  const ColumnTarget target = column.target();
  if (validity == nullptr && width == sizeof(std::int64_t)) {
    std::memcpy(target.slots, items + index * width, count * width);
    std::fill_n(target.kinds, count, ValueKind::integer);
    return column;
  }
  for (std::size_t row = 0; row < count; ++row) {
    if (validity == nullptr || bit_at(validity, index + row))
      target.set(row, ValueKind::integer, static_cast<std::uint64_t>(signed_at(items, width, index + row)));
  }
  return column;
}

/// Copies all the texts at once, and then writes again the few that need more than that.
template <class Offset>
std::size_t ArrayReader::read_texts(const ArrowType& type, const ArrowArray& array, std::size_t index,
                                    Column& column) {
  const char* const offsets = buffer_of(array, 1) + index * sizeof(Offset);
  const std::size_t rows = column.size();
  prefetch_bytes(offsets, rows * sizeof(Offset));
  const std::size_t first = item_at<Offset>(offsets, 0);
  const std::size_t size = item_at<Offset>(offsets, rows) - first;
  ensure(out_->size() + size < Span::max_bytes, "a batch of records has outgrown its offsets");
  const Span copy = out_->append({buffer_of(array, 2) + first, size});
  const ColumnTarget target = column.target();
  // With nothing carried from row to row, the compiler takes several at a time.
  std::fill_n(target.kinds, rows, ValueKind::text);
  const auto shift = static_cast<std::uint32_t>(copy.offset - first);
  std::uint32_t sizes = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    const auto begin = static_cast<std::uint32_t>(item_at<Offset>(offsets, row));
    const auto length = static_cast<std::uint32_t>(item_at<Offset>(offsets, row + 1)) - begin;
    target.slots[row] = std::uint64_t{length} << 32U | (begin + shift);
    sizes |= length;
  }
  // No text is longer than this, and the longest is over half as long.
  std::size_t longest = sizes;
  const auto has_special = [this](Span span) {
    const std::string_view text = (*out_)[span];
    return !text.empty() && find_special(text.data(), text.data() + text.size()) < text.data() + text.size();
  };
  if (has_special(copy)) {
    for (std::size_t row = 0; row < rows; ++row) {
      if (has_special(column.span(row)))
        longest = std::max(longest, read_value(type, array, index + row, column, row));
    }
  }
  if (const char* const validity = validity_of(array)) {
    for (std::size_t row = 0; row < rows; ++row) {
      if (!bit_at(validity, index + row)) column.set(row, ValueKind::null);
    }
  }
  return longest;
}

/// Returns the length of the value's text.
std::size_t ArrayReader::read_value(const ArrowType& type, const ArrowArray& array, std::size_t index,
                                    Column& column, std::size_t row) {
  constexpr std::size_t usual_bound = std::size_t{256} << 20U;
  value_begin_ = out_->size();
  if (value_begin_ > std::min(std::max(usual_bound, 16 * longest_value_), Span::max_bytes / 2)) {
    throw Failure("a batch of columns unpacks to more than " + std::to_string(value_begin_) +
                  " bytes of text; if that is right, raise `limits.record_bytes`");
  }
  append(type, array, index);
  if (fault_ != Fault::none) {
    out_->truncate(value_begin_);
    column.set(row, ValueKind::bad, static_cast<std::uint64_t>(std::exchange(fault_, Fault::none)));
    has_faults_ = true;
    return 0;
  }
  const Value value = Value::of_json(out_->view().substr(value_begin_));
  const std::size_t begin = value_begin_ + (value.is_string() ? 1 : 0);
  column.set(row, value.kind, Span::between(begin, begin + value.text.size()));
  return value.text.size();
}

void ArrayReader::append(const ArrowType& type, const ArrowArray& array, std::size_t index) {
  using enum ArrowType::Kind;
  Bytes& out = *out_;
  if (out.size() - value_begin_ > longest_value_) fault_ = Fault::too_long;
  if (fault_ != Fault::none) return;
  const char* const validity = validity_of(array);
  if (type.kind == null || (validity != nullptr && !bit_at(validity, index))) {
    out.append("null");
    return;
  }
  const auto write_one = [&](ValueKind kind, auto write) {
    const bool is_quoted = kind == ValueKind::text;
    if (is_quoted) out.append('"');
    char* const at = out.room(scalars::max_scalar_length);
    const char* const end = write(at, index);
    out.commit(end != nullptr ? end : copy_text(at, "null"));
    if (is_quoted) out.append('"');
  };
  if (with_scalar_writer(type, array, write_one)) return;
  if (type.kind == list || type.kind == map) return append_elements(type, array, index);
  if (type.kind == dictionary) {
    const ArrowArray& values = *array.dictionary;
    const std::uint64_t entry = unsigned_at(buffer_of(array, 1), type.width, index);
    if (entry >= static_cast<std::uint64_t>(values.length))
      throw Failure("the column " + json_string(type.name) + " is damaged: its dictionary lacks a value");
    return append(type.children[0], values, offset_of(values) + entry);
  }
  if (type.kind != record) return append_text(type, bytes_at(type, array, index));
  out.append('{');
  for (std::size_t child = 0; child < type.children.size(); ++child) {
    if (child > 0) out.append(',');
    out.append(type.children[child].label);
    append(type.children[child], *array.children[child], offset_of(*array.children[child]) + index);
  }
  out.append('}');
}

void ArrayReader::append_text(const ArrowType& type, std::string_view text) {
  if (text.size() > longest_value_) {
    fault_ = Fault::too_long;
  } else if (is_utf8(text)) {
    if (type.kind != ArrowType::Kind::json || !append_embedded_json(text)) append_json_string(*out_, text);
  } else if (type.kind == ArrowType::Kind::binary) {
    append_json_string(*out_, absl::Base64Escape({text.data(), text.size()}));
  } else {
    fault_ = Fault::not_utf8;
  }
}

/// Returns false if the text is not one JSON value.
bool ArrayReader::append_embedded_json(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(blanks) + 1);
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  spare_.clear();
  spare_.append(R"({"v":)");
  spare_.append(text);
  spare_.append('}');
  if (embedded_.read(spare_.view()) != nullptr) return false;
  if (embedded_[embedded_field_].size() != text.size() && text != "null") return false;
  // An event is one line, and valid JSON has a line end only between its tokens.
  char* const copy = out_->room(text.size());
  out_->commit(std::replace_copy_if(
      text.begin(), text.end(), copy, [](char byte) { return byte == '\n' || byte == '\r'; }, ' '));
  return true;
}

void ArrayReader::append_elements(const ArrowType& type, const ArrowArray& array, std::size_t index) {
  std::size_t begin = index * type.width;
  std::size_t count = type.width;
  if (type.layout != ArrowType::Layout::fixed) {
    begin = unsigned_at(buffer_of(array, 1), type.width, index);
    count = type.layout == ArrowType::Layout::views
                ? unsigned_at(buffer_of(array, 2), type.width, index)
                : unsigned_at(buffer_of(array, 1), type.width, index + 1) - begin;
  }
  const ArrowArray& elements = *array.children[0];
  const bool is_map = type.kind == ArrowType::Kind::map;
  out_->append(is_map ? '{' : '[');
  for (std::size_t element = 0; element < count && fault_ == Fault::none; ++element) {
    if (element > 0) out_->append(',');
    const std::size_t at = offset_of(elements) + begin + element;
    is_map ? append_entry(type.children[0], elements, at) : append(type.children[0], elements, at);
  }
  out_->append(is_map ? '}' : ']');
}

void ArrayReader::append_entry(const ArrowType& type, const ArrowArray& entries, std::size_t index) {
  const std::size_t key_begin = out_->size();
  append(type.children[0], *entries.children[0], offset_of(*entries.children[0]) + index);
  // The name of a member is text, whatever the type of the key.
  if (const std::string_view key = out_->view().substr(key_begin); !key.starts_with('"')) {
    const std::string quoted = json_string(key);
    out_->truncate(key_begin);
    out_->append(quoted);
  }
  out_->append(':');
  append(type.children[1], *entries.children[1], offset_of(*entries.children[1]) + index);
}

}  // namespace tidegate
