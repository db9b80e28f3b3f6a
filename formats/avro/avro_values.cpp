#include "formats/avro/avro_values.hpp"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <string>

#include "base/json_text.hpp"

namespace tidegate::avro {

char* write_temporal(char* out, const Type& type, std::int64_t count) {
  if (type.logical == Logical::date) return logical::write_date(out, count);
  // Dividing by a constant is several times faster.
  const logical::Seconds time = type.per_second == 1000 ? logical::Seconds::of_count(count, 1000)
                                : type.per_second == 1'000'000
                                    ? logical::Seconds::of_count(count, 1'000'000)
                                    : logical::Seconds::of_count(count, 1'000'000'000);
  if (type.logical == Logical::time) return logical::write_time_of_day(out, time);
  return logical::write_instant(out, time) - (type.logical == Logical::local_timestamp ? 1 : 0);
}

const char* ValueReader::read(const Type& type, Input in, Bytes* out) {
  out_ = out;
  read_value(type, in, 1);
  return in.at;
}

void ValueReader::read_value(const Type& stated, Input& in, std::size_t depth) {
  const Type& type = in.take_branch(stated);
  switch (type.kind) {
    case Kind::boolean:
      return put(in.take_boolean());
    case Kind::integer: {
      const std::int64_t number = in.take_long();
      if (out_ == nullptr) return;
      if (type.logical == Logical::none) return append_integer(*out_, number);
      return logical::append_quoted(*out_, [&](char* at) { return write_temporal(at, type, number); });
    }
    case Kind::float32:
      if (const auto number = in.take_real<float>(); out_ != nullptr) logical::append_real(*out_, number);
      return;
    case Kind::float64:
      if (const auto number = in.take_real<double>(); out_ != nullptr) logical::append_real(*out_, number);
      return;
    case Kind::string:
      return read_string(in.take_bytes());
    case Kind::bytes:
      return read_bytes(type, in.take_bytes(), in);
    case Kind::fixed:
      return read_bytes(type, in.take(type.size), in);
    case Kind::enumeration: {
      const std::string_view symbol = in.take_symbol(type);
      charge(symbol.size(), in);
      return put(symbol);
    }
    case Kind::record:
      ExpansionLimit::check_depth(depth);
      charge(type.size, in);
      put("{");
      for (std::size_t field = 0; field < type.parts.size(); ++field) {
        put(type.labels[field]);
        read_value(*type.parts[field], in, depth + 1);
      }
      return put("}");
    case Kind::array:
    case Kind::map:
      return read_items(type, in, depth);
    case Kind::null:
    case Kind::choice:
      return put("null");
  }
}

void ValueReader::read_string(std::string_view text) {
  if (checks_ == Checks::all) logical::check_text(text);
  if (out_ != nullptr) append_json_string(*out_, text);
}

void ValueReader::read_bytes(const Type& type, std::string_view bytes, const Input& in) {
  if (type.logical == Logical::decimal) {
    if (checks_ == Checks::all) logical::check_decimal(bytes);
    charge(logical::max_logical_length, in);
  }
  if (out_ == nullptr) return;
  if (type.logical == Logical::decimal) {
    logical::append_decimal(*out_, bytes, type.scale);
  } else if (type.logical == Logical::uuid) {
    std::string digits = absl::BytesToHexString({bytes.data(), bytes.size()});
    for (const std::size_t dash : {8, 13, 18, 23}) digits.insert(dash, 1, '-');
    append_json_string(*out_, digits);
  } else if (type.logical == Logical::duration) {
    put(fmt::format(R"({{"months":{},"days":{},"milliseconds":{}}})", load<std::uint32_t>(bytes.data()),
                    load<std::uint32_t>(bytes.data() + 4), load<std::uint32_t>(bytes.data() + 8)));
  } else {
    logical::append_base64(*out_, bytes);
  }
}

void ValueReader::read_items(const Type& type, Input& in, std::size_t depth) {
  constexpr std::size_t item_bytes = 8;
  ExpansionLimit::check_depth(depth);
  const bool is_map = type.kind == Kind::map;
  put(is_map ? "{" : "[");
  std::uint64_t items = 0;
  while (const std::uint64_t count = in.take_block_count()) {
    const std::uint64_t total = items + count;
    ExpansionLimit::check_length(total);
    for (; items < total; ++items) {
      charge(item_bytes, in);
      if (items > 0) put(",");
      if (is_map) {
        read_string(in.take_bytes());
        put(":");
      }
      read_value(*type.parts.front(), in, depth + 1);
    }
  }
  put(is_map ? "}" : "]");
}

void Schema::append_json(Bytes& out, std::string_view value) const {
  Input in(value);
  in.at = ValueReader(*this, value.data()).read(root(), in, &out);
  in.expect_end();
}

}  // namespace tidegate::avro
