#include "formats/flat/row_schema.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/json.hpp"

namespace tidegate {
namespace {

/// Avro's names have only letters, digits and underscores.
std::string avro_name(std::string name, std::set<std::string>& taken) {
  std::ranges::replace_if(
      name, [](char byte) { return !absl::ascii_isalnum(byte); }, '_');
  if (name.empty() || absl::ascii_isdigit(name.front())) name.insert(0, 1, '_');
  while (!taken.insert(name).second) name += '_';
  return name;
}

Json avro_logical(const char* type, const std::string& meaning) {
  return Json::object({{"type", type}, {"logicalType", meaning}});
}

/// `full_name` is for a record, which needs one of its own.
Json avro_type(const ColumnType& type, const std::string& full_name) {
  using enum ColumnType::Kind;
  const auto or_null = [](Json inner) { return Json::array().push_back("null").push_back(std::move(inner)); };
  constexpr int digits_of_ubigint = 20;
  switch (type.kind) {
    case boolean:
      return "boolean";
    case bigint:
      return "long";
    case real:
      return "double";
    case ubigint:
    case decimal:
      return avro_logical("bytes", "decimal")
          .add("precision", type.kind == decimal ? type.precision : digits_of_ubigint)
          .add("scale", type.scale);
    case date:
      return avro_logical("int", "date");
    case timestamp:
      return avro_logical("long", fmt::format("{}timestamp-{}", type.zone.empty() ? "local-" : "",
                                              type.has_nanos ? "nanos" : "micros"));
    case list:
      return Json::object(
          {{"type", "array"}, {"items", or_null(avro_type(type.children.front(), full_name))}});
    case record:
      break;
    default:
      return "string";
  }
  std::set<std::string> taken;
  const Json fields = Json::array(type.children, [&](const ColumnType& member) {
    const std::string name = avro_name(member.name, taken);
    return Json::object({{"name", name},
                         {"type", or_null(avro_type(member, fmt::format("{}_{}.Struct", full_name, name)))},
                         {"default", nullptr}});
  });
  return Json::object({{"type", "record"}, {"name", full_name}, {"fields", fields}});
}

}  // namespace

std::string avro_schema_of(const ColumnType& row) {
  return avro_type(row, "tidegate.Decision").dump();
}

}  // namespace tidegate
