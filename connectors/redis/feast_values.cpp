#include "connectors/redis/feast_values.hpp"

#include <absl/strings/escaping.h>
#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>

#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "connectors/redis/store_layout.hpp"

namespace tidegate {
namespace {

using google::protobuf::io::CodedInputStream;

struct Unreadable {};

enum class Wire : std::uint8_t { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };

struct Field {
  std::uint32_t number = 0;
  Wire wire = Wire::varint;
  std::uint64_t bits = 0;
  std::string bytes;
};

void expect(bool holds) {
  if (!holds) throw Unreadable{};
}

Field read_field(CodedInputStream& in, std::uint32_t number, Wire wire) {
  Field field{number, wire};
  std::uint32_t narrow = 0;
  if (wire == Wire::varint) {
    expect(in.ReadVarint64(&field.bits));
  } else if (wire == Wire::fixed64) {
    expect(in.ReadLittleEndian64(&field.bits));
  } else if (wire == Wire::fixed32) {
    expect(in.ReadLittleEndian32(&narrow));
    field.bits = narrow;
  } else {
    expect(wire == Wire::sized && in.ReadVarint32(&narrow) &&
           in.ReadString(&field.bytes, static_cast<int>(narrow)));
  }
  return field;
}

/// With `packed`, the bytes are values of that kind without tags.
std::vector<Field> fields_of(std::string_view message, std::optional<Wire> packed = std::nullopt) {
  CodedInputStream in(reinterpret_cast<const std::uint8_t*>(message.data()),
                      static_cast<int>(message.size()));
  std::vector<Field> fields;
  while (static_cast<std::size_t>(in.CurrentPosition()) < message.size()) {
    const std::uint32_t tag = packed ? 8U | static_cast<std::uint32_t>(*packed) : in.ReadTag();
    expect(tag >= 8);
    fields.push_back(read_field(in, tag >> 3U, static_cast<Wire>(tag & 7U)));
  }
  return fields;
}

enum class Kind : std::uint8_t { bytes, text, int32, int64, float64, float32, flag, time, json, map, value };

/// A range of field numbers in `feast.types.Value`, with the kind that they hold and whether they hold a list
/// of it.
struct Holder {
  std::uint32_t first;
  std::uint32_t last;
  Kind kind;
  bool list;
  bool counts_up;  ///< Each field after the first holds the next kind.
};

constexpr std::uint32_t null_field = 19;
constexpr std::array<Holder, 14> holders{{
    {1, 8, Kind::bytes, false, true},    // scalars
    {11, 18, Kind::bytes, true, true},   // lists
    {22, 29, Kind::bytes, true, true},   // sets
    {20, 20, Kind::map, false, false},   //
    {21, 21, Kind::map, true, false},    //
    {32, 32, Kind::json, false, false},  //
    {33, 33, Kind::json, true, false},   //
    {34, 34, Kind::map, false, false},   // structs
    {35, 35, Kind::map, true, false},    //
    {36, 37, Kind::text, false, false},  // UUIDs
    {38, 41, Kind::text, true, false},   //
    {42, 43, Kind::value, true, false},  // nested lists
    {44, 44, Kind::text, false, false},  // decimals
    {45, 46, Kind::text, true, false},   //
}};

Wire wire_of(Kind kind) {
  if (kind == Kind::float64) return Wire::fixed64;
  if (kind == Kind::float32) return Wire::fixed32;
  return kind >= Kind::int32 && kind <= Kind::time ? Wire::varint : Wire::sized;
}

std::string value_json(std::string_view message, int depth);

std::string map_json(std::string_view message, int depth) {
  std::string json;
  for (const Field& entry : fields_of(message)) {
    std::array<std::string, 2> name_and_value;
    for (Field& part : fields_of(entry.bytes))
      name_and_value[part.number == 1 ? 0 : 1] = std::move(part.bytes);
    json += (json.empty() ? "" : ",") + json_string(name_and_value[0]) + ":" +
            value_json(name_and_value[1], depth + 1);
  }
  return "{" + json + "}";
}

template <class Real>
std::string real_json(Real value) {
  return std::isfinite(value) ? fmt::format("{}", value) : "null";
}

std::string item_json(Kind kind, const Field& field, int depth) {
  expect(field.wire == wire_of(kind));
  const auto integer = static_cast<std::int64_t>(field.bits);
  switch (kind) {
    case Kind::bytes:
      return json_string(absl::Base64Escape(field.bytes));
    case Kind::text:
      return json_string(field.bytes);
    case Kind::int32:
    case Kind::int64:
      return std::to_string(integer);
    case Kind::float64:
      return real_json(std::bit_cast<double>(field.bits));
    case Kind::float32:
      return real_json(std::bit_cast<float>(static_cast<std::uint32_t>(field.bits)));
    case Kind::flag:
      return field.bits != 0 ? "true" : "false";
    case Kind::time: {
      // Feast writes a missing time as the least integer, which overflows here and gives null.
      EventTime time;
      return __builtin_mul_overflow(integer, std::nano::den, &time.nanos) ? "null"
                                                                          : json_string(format_time(time));
    }
    case Kind::json:
      return json_of_cell(field.bytes);
    case Kind::map:
      return map_json(field.bytes, depth);
    case Kind::value:
      return value_json(field.bytes, depth + 1);
  }
  throw Unreadable{};
}

std::string value_json(std::string_view message, int depth) {
  constexpr int deepest = 32;
  expect(depth < deepest);
  const std::vector<Field> fields = fields_of(message);
  if (fields.empty() || fields.back().number == null_field) return "null";
  const Field& field = fields.back();
  const auto* holder = std::find_if(holders.begin(), holders.end(), [&](const Holder& known) {
    return known.first <= field.number && field.number <= known.last;
  });
  expect(holder != holders.end());
  const Kind kind = holder->counts_up ? static_cast<Kind>(field.number - holder->first) : holder->kind;
  if (!holder->list) return item_json(kind, field, depth);

  std::string json;
  const auto add = [&](const Field& item) {
    json += (json.empty() ? "" : ",") + item_json(kind, item, depth);
  };
  for (const Field& item : fields_of(field.bytes)) {
    if (item.wire == wire_of(kind)) {
      add(item);
    } else {
      for (const Field& unpacked : fields_of(item.bytes, wire_of(kind))) add(unpacked);
    }
  }
  return "[" + json + "]";
}

}  // namespace

std::optional<std::string> feast_value_json(std::string_view message) {
  try {
    return value_json(message, 0);
  } catch (const Unreadable&) {
    return std::nullopt;
  }
}

std::optional<EventTime> feast_time(std::string_view message) {
  try {
    EventTime time{0};
    for (const Field& field : fields_of(message)) {
      std::int64_t nanos = 0;
      expect(!__builtin_mul_overflow(static_cast<std::int64_t>(field.bits),
                                     field.number == 1 ? std::nano::den : 1, &nanos));
      time = time + Duration{nanos};
    }
    return time.finite() ? std::optional(time) : std::nullopt;
  } catch (const Unreadable&) {
    return std::nullopt;
  }
}

}  // namespace tidegate
