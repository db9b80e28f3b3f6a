#include "formats/protobuf/protobuf_json.hpp"

#include <absl/container/inlined_vector.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <string>

#include "base/json_text.hpp"
#include "formats/protobuf/protobuf_wire.hpp"
#include "formats/schemas/logical_text.hpp"

namespace tidegate::protobuf {
namespace {

using google::protobuf::Descriptor;
using Field = google::protobuf::FieldDescriptor;

Wire wire_of(const Field& field) {
  switch (field.type()) {
    case Field::TYPE_DOUBLE:
    case Field::TYPE_FIXED64:
    case Field::TYPE_SFIXED64:
      return Wire::fixed64;
    case Field::TYPE_FLOAT:
    case Field::TYPE_FIXED32:
    case Field::TYPE_SFIXED32:
      return Wire::fixed32;
    case Field::TYPE_STRING:
    case Field::TYPE_BYTES:
    case Field::TYPE_MESSAGE:
      return Wire::sized;
    case Field::TYPE_GROUP:
      return Wire::group;
    default:
      return Wire::varint;
  }
}

/// The default that a proto2 field states, as it would be sent.
WireValue stated_default(const Field& field) {
  const auto of_signed = [&](std::int64_t number) {
    const bool is_zigzag = field.type() == Field::TYPE_SINT32 || field.type() == Field::TYPE_SINT64;
    return WireValue{is_zigzag ? zigzag(number) : static_cast<std::uint64_t>(number)};
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return of_signed(field.default_value_int32());
    case Field::CPPTYPE_INT64:
      return of_signed(field.default_value_int64());
    case Field::CPPTYPE_ENUM:
      return of_signed(field.default_value_enum()->number());
    case Field::CPPTYPE_UINT32:
      return {field.default_value_uint32()};
    case Field::CPPTYPE_UINT64:
      return {field.default_value_uint64()};
    case Field::CPPTYPE_DOUBLE:
      return {std::bit_cast<std::uint64_t>(field.default_value_double())};
    case Field::CPPTYPE_FLOAT:
      return {std::bit_cast<std::uint32_t>(field.default_value_float())};
    case Field::CPPTYPE_BOOL:
      return {field.default_value_bool() ? 1U : 0U};
    case Field::CPPTYPE_STRING:
      return {.bytes = field.default_value_string()};
    default:
      return {};
  }
}

/// A value of one of a message's fields.
struct Occurrence {
  int index = 0;  ///< The field's place in its message.
  bool is_packed = false;
  WireValue value;
};
using Occurrences = absl::InlinedVector<Occurrence, 16>;
using OccurrenceView = std::span<const Occurrence>;

/// The last value of each of the first four fields of a well-known type, by their numbers from 1.
using FirstFields = std::array<WireValue, 5>;

class JsonWriter {
 public:
  JsonWriter(Bytes& out, std::size_t record_bytes, ExpansionLimit limit)
      : out_(out), record_bytes_(record_bytes), limit_(limit) {}

  /// A message that is sent in several `parts` is all of them merged.
  void write_message(const Descriptor& type, OccurrenceView parts, std::size_t depth) {
    ExpansionLimit::check_depth(depth);
    const Occurrences found = collect(type, parts, depth);
    if (write_well_known(type, found, depth)) return;
    out_.append('{');
    for (int index = 0; index < type.field_count(); ++index) {
      const Field& field = *type.field(index);
      charge(field.name().size());
      // The library has checked that a name has only letters, digits and underscores.
      out_.append(index == 0 ? "\"" : ",\"");
      out_.append(field.name());
      out_.append("\":");
      write_field(field, values_of(field, found), depth);
    }
    out_.append('}');
  }

 private:
  void charge(std::size_t bytes) {
    constexpr std::size_t punctuation = 8;
    limit_.charge(bytes + punctuation, record_bytes_);
  }

  /// The values of known fields, in the order of the fields. Of a oneof, only the last member remains.
  Occurrences collect(const Descriptor& type, OccurrenceView parts, std::size_t depth) {
    Occurrences found;
    // For each oneof, its current member and where in `found` that member's values begin.
    absl::InlinedVector<std::pair<int, std::size_t>, 8> chosen(
        static_cast<std::size_t>(type.oneof_decl_count()));
    for (const Occurrence& part : parts) {
      for (std::string_view rest = part.value.bytes; !rest.empty();) {
        const WireField sent = take_field(rest, depth);
        if (sent.wire == Wire::group_end) refuse_value(wire_fault);
        const Field* const field = type.FindFieldByNumber(sent.number);
        if (field == nullptr) continue;
        const bool is_packed = field->is_packable() && sent.wire == Wire::sized;
        if (!is_packed && sent.wire != wire_of(*field))
          throw Undecodable(
              fmt::format("the Protobuf field `{:.200}` is not of its type", field->full_name()));
        if (const auto* oneof = field->containing_oneof()) {
          auto& choice = chosen[static_cast<std::size_t>(oneof->index())];
          if (choice.first != sent.number) choice = {sent.number, found.size()};
        }
        charge(sizeof(Occurrence));
        found.push_back({field->index(), is_packed, sent.value});
        ExpansionLimit::check_length(found.size());
      }
    }
    std::size_t kept = 0;
    for (std::size_t at = 0; at < found.size(); ++at) {
      const auto* oneof = type.field(found[at].index)->containing_oneof();
      if (oneof == nullptr || at >= chosen[static_cast<std::size_t>(oneof->index())].second)
        found[kept++] = found[at];
    }
    found.resize(kept);
    if (!std::ranges::is_sorted(found, {}, &Occurrence::index))
      std::ranges::stable_sort(found, {}, &Occurrence::index);
    return found;
  }

  static OccurrenceView values_of(const Field& field, OccurrenceView found) {
    const auto range = std::ranges::equal_range(found, field.index(), {}, &Occurrence::index);
    return {range.begin(), range.end()};
  }

  void write_field(const Field& field, OccurrenceView values, std::size_t depth) {
    if (field.is_map()) return write_map(*field.message_type(), values, depth + 1);
    if (field.is_repeated()) return write_list(field, values, depth + 1);
    const bool has_default = field.has_default_value() && field.containing_oneof() == nullptr;
    if (values.empty() && field.has_presence() && !has_default) return static_cast<void>(out_.append("null"));
    write_single(field, values, depth);
  }

  /// Without a value, it writes the default.
  void write_single(const Field& field, OccurrenceView values, std::size_t depth) {
    if (field.message_type() != nullptr) return write_message(*field.message_type(), values, depth + 1);
    const WireValue value = values.empty() ? stated_default(field) : values.back().value;
    if (values.empty()) charge(value.bytes.size());
    write_scalar(field, value);
  }

  void write_list(const Field& field, OccurrenceView values, std::size_t depth) {
    std::size_t items = 0;
    const auto start_item = [&] {
      if (items++ > 0) out_.append(',');
      ExpansionLimit::check_length(items);
      charge(0);
    };
    out_.append('[');
    for (const Occurrence& sent : values) {
      if (!sent.is_packed) {
        start_item();
        write_single(field, {&sent, 1}, depth);
        continue;
      }
      for (std::string_view rest = sent.value.bytes; !rest.empty();) {
        start_item();
        write_scalar(field, take_wire_value(rest, wire_of(field)));
      }
    }
    out_.append(']');
  }

  void write_map(const Descriptor& entry, OccurrenceView entries, std::size_t depth) {
    out_.append('{');
    for (const Occurrence& sent : entries) {
      if (&sent != entries.data()) out_.append(',');
      const Occurrences found = collect(entry, {&sent, 1}, depth);
      const Field& key = *entry.map_key();
      const std::string_view quote = key.type() == Field::TYPE_STRING ? "" : "\"";
      out_.append(quote);
      write_single(key, values_of(key, found), depth);
      out_.append(quote);
      out_.append(':');
      write_single(*entry.map_value(), values_of(*entry.map_value(), found), depth);
    }
    out_.append('}');
  }

  void write_scalar(const Field& field, const WireValue& value) {
    const auto low = static_cast<std::uint32_t>(value.bits);
    switch (field.type()) {
      case Field::TYPE_DOUBLE:
        return logical::append_real(out_, std::bit_cast<double>(value.bits));
      case Field::TYPE_FLOAT:
        return logical::append_real(out_, std::bit_cast<float>(low));
      case Field::TYPE_INT32:
      case Field::TYPE_SFIXED32:
        return append_integer(out_, static_cast<std::int32_t>(low));
      case Field::TYPE_UINT32:
      case Field::TYPE_FIXED32:
        return append_integer(out_, low);
      case Field::TYPE_SINT32:
        return append_integer(out_, unzigzag(low));
      case Field::TYPE_SINT64:
        return append_integer(out_, unzigzag(value.bits));
      case Field::TYPE_UINT64:
      case Field::TYPE_FIXED64:
        return static_cast<void>(out_.append(std::to_string(value.bits)));
      case Field::TYPE_BOOL:
        return static_cast<void>(out_.append(value.bits != 0 ? "true" : "false"));
      case Field::TYPE_STRING:
        logical::check_text(value.bytes);
        return append_json_string(out_, value.bytes);
      case Field::TYPE_BYTES:
        return logical::append_base64(out_, value.bytes);
      case Field::TYPE_ENUM:
        return write_symbol(*field.enum_type(), static_cast<std::int32_t>(low));
      default:
        return append_integer(out_, static_cast<std::int64_t>(value.bits));
    }
  }

  /// A number that the schema does not know yet stays a number.
  void write_symbol(const google::protobuf::EnumDescriptor& type, std::int32_t number) {
    if (type.full_name() == "google.protobuf.NullValue") return static_cast<void>(out_.append("null"));
    const auto* const symbol = type.FindValueByNumber(number);
    if (symbol == nullptr) return append_integer(out_, number);
    charge(symbol->name().size());
    append_json_string(out_, symbol->name());
  }

  /// These types go by their files, whose definitions a schema cannot replace. Returns false for any other.
  bool write_well_known(const Descriptor& type, OccurrenceView found, std::size_t depth) {
    const std::string& file = type.file()->name();
    if (!file.starts_with("google/") && !file.starts_with("confluent/")) return false;
    FirstFields fields{};
    for (const Occurrence& sent : found) {
      const auto number = static_cast<std::size_t>(type.field(sent.index)->number());
      if (number < fields.size()) fields.at(number) = sent.value;
    }
    if (file == "google/protobuf/struct.proto" && type.name() == "Value") {
      if (found.empty()) out_.append("null");
      if (!found.empty()) write_single(*type.field(found.front().index), found, depth);
    } else if (type.field_count() == 1 &&
               (file == "google/protobuf/wrappers.proto" || file == "google/protobuf/struct.proto" ||
                file == "google/type/decimal.proto")) {
      write_field(*type.field(0), found, depth);
    } else if (file == "confluent/type/decimal.proto") {
      logical::check_decimal(fields[1].bytes);
      charge(logical::max_logical_length);
      logical::append_decimal(out_, fields[1].bytes, static_cast<std::int32_t>(fields[3].bits));
    } else {
      return write_time(file, fields);
    }
    return true;
  }

  bool write_time(const std::string& file, const FirstFields& fields) {
    constexpr std::int64_t billion = 1'000'000'000;
    const auto part = [&](std::size_t number) -> std::int64_t {
      return static_cast<std::int32_t>(fields.at(number).bits);
    };
    const auto seconds = static_cast<std::int64_t>(fields[1].bits);
    const auto require = [](bool holds) {
      if (!holds) refuse_value("a Protobuf time has a billion nanoseconds or more, or fewer than none");
    };
    if (file == "google/protobuf/timestamp.proto") {
      require(part(2) >= 0 && part(2) < billion);
      logical::append_quoted(out_, [&](char* at) { return logical::write_instant(at, {seconds, part(2)}); });
    } else if (file == "google/protobuf/duration.proto") {
      logical::append_real(out_, static_cast<double>(seconds) + static_cast<double>(part(2)) / billion);
    } else if (file == "google/type/date.proto") {
      out_.append(fmt::format(R"("{:04}-{:02}-{:02}")", part(1), part(2), part(3)));
    } else if (file == "google/type/timeofday.proto") {
      require(part(4) >= 0 && part(4) < billion);
      const logical::Seconds time{part(1) * 3600 + part(2) * 60 + part(3), part(4)};
      logical::append_quoted(out_, [&](char* at) { return logical::write_time_of_day(at, time); });
    } else {
      return false;
    }
    return true;
  }

  Bytes& out_;
  std::size_t record_bytes_;
  ExpansionLimit limit_;
};

}  // namespace

void append_message(Bytes& out, const Descriptor& message, std::string_view bytes, ExpansionLimit limit) {
  const Occurrence whole{.value = {.bytes = bytes}};
  JsonWriter(out, bytes.size(), limit).write_message(message, {&whole, 1}, 1);
}

}  // namespace tidegate::protobuf
