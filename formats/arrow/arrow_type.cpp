#include "formats/arrow/arrow_type.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <arrow/c/abi.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "base/failure.hpp"
#include "base/fast_text.hpp"
#include "base/json_text.hpp"

namespace tidegate {
namespace {

using Kind = ArrowType::Kind;
using Layout = ArrowType::Layout;

struct PlainFormat {
  std::string_view format;
  Kind kind;
  std::size_t width = 0;
  Layout layout = Layout::fixed;
  int scale = 0;
};

// The format strings that have no parameter. A timestamp's zone follows its colon.
constexpr std::array plain_formats{
    PlainFormat{"n", Kind::null},
    PlainFormat{"b", Kind::boolean},
    PlainFormat{"c", Kind::integer, 1},
    PlainFormat{"s", Kind::integer, 2},
    PlainFormat{"i", Kind::integer, 4},
    PlainFormat{"l", Kind::integer, 8},
    PlainFormat{"C", Kind::unsigned_integer, 1},
    PlainFormat{"S", Kind::unsigned_integer, 2},
    PlainFormat{"I", Kind::unsigned_integer, 4},
    PlainFormat{"L", Kind::unsigned_integer, 8},
    PlainFormat{"e", Kind::real, 2},
    PlainFormat{"f", Kind::real, 4},
    PlainFormat{"g", Kind::real, 8},
    PlainFormat{"u", Kind::text, 4, Layout::offsets},
    PlainFormat{"U", Kind::text, 8, Layout::offsets},
    PlainFormat{"vu", Kind::text, 4, Layout::views},
    PlainFormat{"z", Kind::binary, 4, Layout::offsets},
    PlainFormat{"Z", Kind::binary, 8, Layout::offsets},
    PlainFormat{"vz", Kind::binary, 4, Layout::views},
    PlainFormat{"tdD", Kind::date, 4},
    PlainFormat{"tdm", Kind::date, 8, Layout::fixed, 3},
    PlainFormat{"tts", Kind::time, 4},
    PlainFormat{"ttm", Kind::time, 4, Layout::fixed, 3},
    PlainFormat{"ttu", Kind::time, 8, Layout::fixed, 6},
    PlainFormat{"ttn", Kind::time, 8, Layout::fixed, 9},
    PlainFormat{"tss:", Kind::timestamp, 8},
    PlainFormat{"tsm:", Kind::timestamp, 8, Layout::fixed, 3},
    PlainFormat{"tsu:", Kind::timestamp, 8, Layout::fixed, 6},
    PlainFormat{"tsn:", Kind::timestamp, 8, Layout::fixed, 9},
    PlainFormat{"tDs", Kind::decimal, 8},
    PlainFormat{"tDm", Kind::decimal, 8, Layout::fixed, 3},
    PlainFormat{"tDu", Kind::decimal, 8, Layout::fixed, 6},
    PlainFormat{"tDn", Kind::decimal, 8, Layout::fixed, 9},
    PlainFormat{"+l", Kind::list, 4, Layout::offsets},
    PlainFormat{"+L", Kind::list, 8, Layout::offsets},
    PlainFormat{"+vl", Kind::list, 4, Layout::views},
    PlainFormat{"+vL", Kind::list, 8, Layout::views},
    PlainFormat{"+m", Kind::map, 4, Layout::offsets},
    PlainFormat{"+s", Kind::record},
};

/// Returns false for a format that is not known.
bool read_format(std::string_view format, ArrowType& type) {
  const std::size_t colon = format.find(':');
  const std::string_view head = colon == std::string_view::npos ? format : format.substr(0, colon + 1);
  const std::string rest(format.substr(head.size()));
  if (const auto* plain = std::ranges::find(plain_formats, head, &PlainFormat::format);
      plain != plain_formats.end()) {
    type.kind = plain->kind;
    type.width = plain->width;
    type.layout = plain->layout;
    type.scale = plain->scale;
    type.zone = rest;
    return true;
  }
  if (head == "w:" || head == "+w:") {
    type.kind = head == "w:" ? Kind::binary : Kind::list;
    return absl::SimpleAtoi(rest, &type.width);
  }
  // A decimal has its precision, its scale, and perhaps its bits.
  const std::vector<std::string> parts = absl::StrSplit(rest, ',');
  std::size_t bits = 128;
  if (head != "d:" || parts.size() < 2 || !absl::SimpleAtoi(parts[0], &type.precision) ||
      !absl::SimpleAtoi(parts[1], &type.scale) || (parts.size() > 2 && !absl::SimpleAtoi(parts[2], &bits)))
    return false;
  type.kind = Kind::decimal;
  type.width = bits / 8;
  return std::abs(std::int64_t{type.scale}) <= ArrowType::greatest_scale &&
         (bits == 32 || bits == 64 || bits == 128 || bits == 256);
}

/// Metadata is a count of pairs, and then each key and value after its length.
std::string_view extension_name(const char* metadata) {
  if (metadata == nullptr) return {};
  const auto take_count = [&] { return load<std::uint32_t>(std::exchange(metadata, metadata + 4)); };
  const auto take_text = [&] {
    const std::uint32_t size = take_count();
    return std::string_view(std::exchange(metadata, metadata + size), size);
  };
  for (std::uint32_t pairs = take_count(); pairs > 0; --pairs) {
    const std::string_view key = take_text();
    const std::string_view value = take_text();
    if (key == "ARROW:extension:name") return value;
  }
  return {};
}

}  // namespace

ColumnType ArrowType::column_type() const {
  using Column = ColumnType::Kind;
  constexpr int of_nanos = 9;
  ColumnType record = ColumnType::of(Column::record);
  switch (kind) {
    case Kind::null:
      return {};
    case Kind::boolean:
      return ColumnType::of(Column::boolean);
    case Kind::integer:
    case Kind::unsigned_integer:
      return ColumnType::of(kind == Kind::integer || width < sizeof(std::uint64_t) ? Column::bigint
                                                                                   : Column::ubigint);
    case Kind::real:
    case Kind::decimal:
      return precision == 0 ? ColumnType::of(Column::real) : ColumnType::decimal(precision, scale);
    case Kind::date:
      return ColumnType::of(Column::date);
    case Kind::timestamp:
      return ColumnType::timestamp(zone, scale == of_nanos);
    case Kind::json:
    case Kind::map:
      return ColumnType::of(Column::json);
    case Kind::list:
      return ColumnType::list_of(children.front().column_type());
    case Kind::dictionary:
      return children.front().column_type();
    case Kind::record:
      for (const ArrowType& child : children) record.add_member(child.name, child.column_type());
      return record;
    default:
      return ColumnType::of(Column::varchar);
  }
}

ArrowType ArrowType::of(const ArrowSchema& schema) {
  ArrowType type{.name = schema.name == nullptr ? "" : schema.name};
  type.label = json_string(type.name) + ':';
  if (!read_format(schema.format, type)) {
    throw Failure("its column " + json_string(type.name) + " has the Arrow type " +
                  json_string(schema.format) + ", which tidegate does not read");
  }
  if (schema.dictionary != nullptr) {
    type.kind = Kind::dictionary;
    type.children.push_back(of(*schema.dictionary));
  }
  for (std::int64_t child = 0; child < schema.n_children; ++child)
    type.children.push_back(of(*schema.children[child]));
  const std::string_view extension = extension_name(schema.metadata);
  constexpr std::size_t uuid_bytes = 16;
  if (extension == "arrow.uuid" && type.kind == Kind::binary && type.width == uuid_bytes)
    type.kind = Kind::uuid;
  if (extension == "arrow.json" && type.kind == Kind::text) type.kind = Kind::json;
  return type;
}

}  // namespace tidegate
