#include "base/value.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/fast_text.hpp"
#include "base/json_text.hpp"

namespace tidegate {

Value Value::of_json(std::string_view json) {
  if (json.empty() || json.front() == 'n') return {};
  if (json.front() != '"') return of_text(json.front() <= '9' ? ValueKind::number : ValueKind::json, json);
  const std::string_view inside = json.substr(1, json.size() - 2);
  return of_text(inside.find('\\') == std::string_view::npos ? ValueKind::text : ValueKind::escaped, inside);
}

std::string Value::json() const {
  Bytes out;
  append_json(out, *this);
  return std::string(out.view());
}

char* write_json(char* out, const Value& value) {
  if (value.is_string()) {
    *out = '"';
    out = copy_text(out + 1, value.text);
    *out = '"';
    return out + 1;
  }
  if (value.kind == ValueKind::number || value.kind == ValueKind::json) return copy_text(out, value.text);
  if (value.kind == ValueKind::integer) return write_integer(out, value.integer());
  if (value.kind == ValueKind::real && std::isfinite(value.real()))
    return std::to_chars(out, out + max_json_overhead, value.real()).ptr;
  return copy_text(out, "null");
}

void append_json(Bytes& out, const Value& value) {
  out.commit(write_json(out.room(value.text.size() + max_json_overhead), value));
}

bool is_key_text(const Value& value) {
  return value.kind == ValueKind::text ||
         (value.kind == ValueKind::number &&
          std::ranges::all_of(value.text, [](char byte) { return byte >= '0' && byte <= '9'; }));
}

void append_key_text(Bytes& out, const Value& value) {
  if (is_key_text(value)) {
    out.append(value.text);
  } else if (value.kind == ValueKind::integer) {
    append_integer(out, value.integer());
  } else if (value.kind == ValueKind::number || value.kind == ValueKind::json) {
    append_key_text(out, value.text);
  } else {
    append_key_text(out, std::string_view(value.json()));
  }
}

}  // namespace tidegate
