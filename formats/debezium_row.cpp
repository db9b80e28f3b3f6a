#include "formats/debezium_row.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/json_text.hpp"
#include "base/parse_exactly.hpp"
#include "formats/debezium_decimal.hpp"
#include "formats/debezium_json.hpp"
#include "formats/debezium_message.hpp"
#include "storage/history/unchanged.hpp"

namespace tidegate::debezium {
namespace {

constexpr std::string_view placeholder = R"("__debezium_unavailable_value")";

/// The connector fits the placeholder to the column's type.
constexpr std::array<std::string_view, 6> typed_placeholders{
    R"("5f5f646562657a69756d5f756e617661696c61626c655f76616c7565")",
    R"(["5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"])",
    R"(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"])",
    "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]",
    R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})",
    R"("{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}")",
};

bool is_unchanged(std::string_view json) {
  constexpr std::size_t longest = 160;
  if (json.size() < placeholder.size() || json.size() > longest) return false;
  std::string compact;
  if (!json.starts_with('"')) {
    compact = json;
    std::erase(compact, ' ');
    json = compact;
  }
  return is_placeholder(json) || std::ranges::find(typed_placeholders, json) != typed_placeholders.end();
}

/// A `before` with only key columns has null or an empty value in the others, which is never a large one.
bool is_known(std::string_view json) {
  return !json.empty() && json != R"("")" && json != "[]" && json != "{}" && json != R"("{}")" &&
         !is_unchanged(json);
}

std::optional<std::int32_t> scale_in(std::string_view json) {
  return parse_exactly<std::int32_t>(scalar_text(json));
}

/// No other column is sent as an object of just a whole `scale` and a base64 `value`.
bool append_variable_scale_decimal(Bytes& out, std::string_view json) {
  std::size_t members = 0;
  for_each_member(json, [&](std::string_view /*name*/, std::string_view /*value*/) { ++members; });
  if (members != 2) return false;
  const auto scale = scale_in(member(json, "scale"));
  const std::string_view value = member(json, "value");
  if (is_unchanged(value)) {
    out.append(placeholder);
    return true;
  }
  return scale && value.starts_with('"') && append_decimal(out, unquote(value), *scale);
}

/// Returns false if a `scale` is given and the value is text but no decimal.
bool append_value(Bytes& out, std::string_view json, const std::int32_t* scale) {
  if (json.starts_with('"') && scale != nullptr) return append_decimal(out, unquote(json), *scale);
  if (json.starts_with('{') && append_variable_scale_decimal(out, json)) return true;
  if (!json.starts_with('[')) {
    out.append(json);
    return true;
  }
  bool good = true;
  const std::size_t begin = out.size();
  for_each_element(json, [&](std::string_view element) {
    out.append(out.size() == begin ? '[' : ',');
    good = append_value(out, element, scale) && good;
  });
  out.append(out.size() == begin ? "[]" : "]");
  return good;
}

}  // namespace

void RowWriter::use_schema(std::string_view schema) {
  if (schema == schema_) return;
  Scales scales = configured_;
  for_each_column(schema, [&](std::string_view column, std::string_view type) {
    while (member(type, "type") == R"("array")") type = member(type, "items");
    if (member(type, "name") != R"("org.apache.kafka.connect.data.Decimal")") return;
    const auto scale = scale_in(member(member(type, "parameters"), "scale"));
    if (!scale) throw Unusable(fmt::format("the schema gives the decimal `{:.60}` no scale", column));
    scales[std::string(column)] = *scale;
  });
  scales_ = std::move(scales);
  schema_ = schema;
}

void RowWriter::append(Bytes& out, std::string_view row, std::string_view before) const {
  const std::size_t begin = out.size();
  for_each_member(row, [&](std::string_view column, std::string_view value) {
    out.append(out.size() == begin ? "{\"" : ",\"");
    out.append(column);
    out.append("\":");
    if (is_unchanged(value)) {
      value = member(before, column);
      if (!is_known(value)) {
        out.append(placeholder);
        return;
      }
    }
    const auto scale = scales_.find(column);
    if (!append_value(out, value, scale == scales_.end() ? nullptr : &scale->second)) {
      throw Unusable(fmt::format("the decimal `{:.60}` is {:.60}, not a number in base64", column, value));
    }
  });
  out.append(out.size() == begin ? "{}" : "}");
}

}  // namespace tidegate::debezium
