#include "formats/debezium_mongodb.hpp"

#include <absl/strings/escaping.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <string>
#include <utility>

#include "base/json_text.hpp"
#include "base/parse_exactly.hpp"
#include "formats/debezium_json.hpp"
#include "formats/debezium_message.hpp"
#include "formats/loose_json.hpp"

namespace tidegate::debezium {
namespace {

bool append_bson_date(Bytes& out, std::string_view value) {
  if (value.starts_with('"')) {
    out.append(value);
    return true;
  }
  const std::string_view digits = scalar_text(value.starts_with('{') ? member(value, "$numberLong") : value);
  const auto millis = parse_exactly<std::int64_t>(digits);
  if (!millis) return false;
  const char* const format = *millis % 1000 == 0 ? "%E4Y-%m-%dT%H:%M:%SZ" : "%E4Y-%m-%dT%H:%M:%E3SZ";
  append_json_string(out, absl::FormatTime(format, absl::FromUnixMillis(*millis), absl::UTCTimeZone()));
  return true;
}

/// A UUID gets its usual text, and other bytes stay in base64.
bool append_bson_binary(Bytes& out, std::string_view wrapper, std::string_view value) {
  const bool is_nested = value.starts_with('{');
  const std::string_view base64 = is_nested ? member(value, "base64") : value;
  if (!base64.starts_with('"')) return false;
  const std::string_view type = scalar_text(is_nested ? member(value, "subType") : member(wrapper, "$type"));
  std::string bytes;
  if ((type != "04" && type != "4") || !absl::Base64Unescape(unquote(base64), &bytes) || bytes.size() != 16) {
    out.append(base64);
    return true;
  }
  std::string hex = absl::BytesToHexString(bytes);
  for (const std::size_t at : {20U, 16U, 12U, 8U}) hex.insert(at, 1, '-');
  append_json_string(out, hex);
  return true;
}

/// Returns false, having appended nothing, unless the object only wraps one value.
bool append_unwrapped(Bytes& out, std::string_view object) {
  std::string_view rest = object.substr(1);
  const std::string_view name = scalar_text(take_value(rest));
  if (!name.starts_with('$')) return false;
  const std::string_view value = take_value(rest);
  if (name == "$date") return append_bson_date(out, value);
  if (name == "$binary") return append_bson_binary(out, object, value);
  if (name == "$oid" || name == "$uuid" || name == "$symbol") {
    out.append(value);
    return true;
  }
  if (!name.starts_with("$number")) return false;
  // The others are NaN and the infinities.
  out.append(is_json_number(scalar_text(value)) ? scalar_text(value) : "null");
  return true;
}

/// The validator has bounded the depth.
void append_plain_json(Bytes& out, std::string_view json) {
  bool is_first = true;
  const auto separate = [&] {
    if (!std::exchange(is_first, false)) out.append(',');
  };
  if (json.starts_with('[')) {
    out.append('[');
    for_each_element(json, [&](std::string_view element) {
      separate();
      append_plain_json(out, element);
    });
    out.append(']');
  } else if (!json.starts_with('{')) {
    out.append(json);
  } else if (!append_unwrapped(out, json)) {
    out.append('{');
    tidegate::for_each_member(json, [&](std::string_view name, std::string_view value) {
      separate();
      out.append(name);
      out.append(':');
      append_plain_json(out, value);
    });
    out.append('}');
  }
}

}  // namespace

void read_document(std::string_view string, FieldReader& validator, Bytes& out) {
  Bytes document = embedded_json(string);
  const char* fault = validator.read(document.view());
  if (fault != nullptr && replace_non_finite(document.view(), out)) {
    std::swap(document, out);
    fault = validator.read(document.view());
  }
  if (fault != nullptr) throw Unusable(fmt::format("the row is text, but no MongoDB document: {}", fault));
  out.clear();
  append_plain_json(out, document.view());
}

}  // namespace tidegate::debezium
