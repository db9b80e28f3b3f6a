#include "storage/history/unchanged.hpp"

#include <array>
#include <string>

#include "base/cells.hpp"
#include "base/json_members.hpp"

namespace tidegate {
namespace {

/// As text, and in base64 for binary columns.
constexpr std::array<std::string_view, 2> placeholders{"\"__debezium_unavailable_value\"",
                                                       "\"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==\""};

}  // namespace

bool is_placeholder(std::string_view json) {
  // An array column holds the placeholder as its only element.
  if (json.starts_with('[') && json.ends_with(']')) json = json.substr(1, json.size() - 2);
  return json == placeholders[0] || json == placeholders[1];
}

Value placeholder_value() {
  return Value::of_json(placeholders[0]);
}

bool holds_placeholder(std::string_view json_object) {
  return json_object.find(placeholders[0]) != std::string_view::npos ||
         json_object.find(placeholders[1]) != std::string_view::npos;
}

bool is_placeholder(const Value& value) {
  if (value.kind == ValueKind::json) return is_placeholder(value.text);
  return value.kind == ValueKind::text && std::ranges::any_of(placeholders, [&](std::string_view quoted) {
           return value.text == scalar_text(quoted);
         });
}

std::string fill_object(std::string_view json_object, std::string_view earlier) {
  std::string filled = "{";
  for_each_member(json_object, [&](std::string_view name, std::string_view value) {
    if (is_placeholder(value)) {
      value = "null";
      for_each_member(earlier, [&](std::string_view earlier_name, std::string_view earlier_value) {
        if (earlier_name == name) value = earlier_value;
      });
    }
    if (filled.size() > 1) filled += ',';
    filled.append(name).append(":").append(value);
  });
  return filled + '}';
}

std::string fill_unchanged(std::string_view cells, std::string_view earlier, bool is_whole_value) {
  Bytes filled;
  for_each_cell(cells, [&](std::size_t /*column*/, const Value& cell) {
    const Value before = take_cell(earlier).value_or(Value{});
    if (!is_whole_value || cell.kind != ValueKind::json)
      return append_cell(filled, cell.kind == ValueKind::unchanged ? before : cell);
    append_cell(filled, Value::of_text(ValueKind::json, fill_object(cell.text, before.text)));
  });
  return std::string(filled.view());
}

void fill_unchanged(Version& version, std::span<const Version> versions, bool is_whole_value) {
  const std::string_view earlier = &version == versions.data() ? "" : (&version - 1)->payload.view();
  version.payload = Payload(fill_unchanged(version.payload.view(), earlier, is_whole_value));
  version.stamp.unfilled = false;
}

}  // namespace tidegate
