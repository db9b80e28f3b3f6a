#include "connectors/iceberg/schema.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <algorithm>

#include "base/json_text.hpp"
#include "connectors/iceberg/table_metadata.hpp"

namespace tidegate::iceberg {
namespace {

using SchemaKind = ColumnType::Kind;

ColumnType type_of_primitive(const std::string& name) {
  if (name == "int" || name == "long") return {.kind = SchemaKind::bigint, .is_narrow = name == "int"};
  if (name == "float" || name == "double") return {.kind = SchemaKind::real, .is_narrow = name == "float"};
  if (name == "string") return ColumnType::of(SchemaKind::varchar);
  const bool is_spelled_alike = name == "boolean" || name == "date" || name == "timestamp" ||
                                name == "timestamptz" || name.starts_with("decimal");
  return is_spelled_alike ? ColumnType::parse(absl::StrReplaceAll(name, {{" ", ""}})).value_or(ColumnType())
                          : ColumnType();
}

ColumnType type_in_schema(const Json& type, const Json& id, const Json& required) {
  ColumnType column = type_of_primitive(type.string());
  if (type["type"].string() == "list") {
    ColumnType element = type_in_schema(type["element"], type["element-id"], type["element-required"]);
    if (element.is_known()) column = ColumnType::list_of(std::move(element));
  }
  for (const Json& field : type["fields"].items()) {
    ColumnType member = type_in_schema(field["type"], field["id"], field["required"]);
    member.name = field["name"].string();
    if (member.is_known()) {
      column.kind = SchemaKind::record;
      column.children.push_back(std::move(member));
    } else if (member.is_required) {
      throw ConfigError(fmt::format(
          "the column {} is required, and of a type that tidegate does not write; make it optional",
          json_string(member.name)));
    }
  }
  column.field_id = static_cast<int>(id.integer().value_or(0));
  column.is_required = required.dump() == "true";
  return column;
}

Json extended_type(const Json& type, const ColumnType& wanted, std::int64_t& last_id);

Json new_type(const ColumnType& type, std::int64_t& last_id) {
  switch (type.kind) {
    case SchemaKind::bigint:
      return "long";
    case SchemaKind::ubigint:
      return "decimal(20,0)";
    case SchemaKind::timestamp:
      return type.zone.empty() ? "timestamp" : "timestamptz";
    case SchemaKind::boolean:
    case SchemaKind::real:
    case SchemaKind::decimal:
    case SchemaKind::date:
      return type.spelling();
    case SchemaKind::list:
      return Json::object({{"type", "list"},
                           {"element-id", ++last_id},
                           {"element", new_type(type.children.front(), last_id)},
                           {"element-required", false}});
    case SchemaKind::record:
      return extended_type(Schema().json, type, last_id);
    default:
      return "string";
  }
}

Json with_member(const Json& object, std::string_view name, const Json& value) {
  Json changed = Json::object();
  for (const Json::Member& member : object.members())
    changed.add(member.name, member.name == name ? value : member.value);
  return changed;
}

Json extended_type(const Json& type, const ColumnType& wanted, std::int64_t& last_id) {
  if (type["type"].string() == "list" && wanted.kind == SchemaKind::list)
    return with_member(type, "element", extended_type(type["element"], wanted.children.front(), last_id));
  if (type["type"].string() != "struct" || wanted.kind != SchemaKind::record) return type;
  Json fields = Json::array(type["fields"].items(), [&](const Json& field) {
    const ColumnType* member = wanted.find_member(field["name"].string());
    return member == nullptr ? field
                             : with_member(field, "type", extended_type(field["type"], *member, last_id));
  });
  for (const ColumnType& member : wanted.children) {
    const auto is_it = [&](const Json& field) { return field["name"].string() == member.name; };
    if (!member.is_known() || member.name.empty() || std::ranges::any_of(type["fields"].items(), is_it))
      continue;
    fields.push_back(Json::object({{"id", ++last_id},
                                   {"name", member.name},
                                   {"required", false},
                                   {"type", new_type(member.settled(), last_id)}}));
  }
  return with_member(type, "fields", fields);
}

}  // namespace

ColumnType Schema::columns() const {
  ColumnType record = type_in_schema(json, {}, {});
  record.kind = SchemaKind::record;
  return record;
}

bool Schema::extend(const ColumnType& record) {
  const std::int64_t before = last_column_id;
  json = extended_type(json, record, last_column_id);
  return last_column_id != before;
}

const ColumnType* find_field(const ColumnType& record, std::int64_t id) {
  for (const ColumnType& member : record.children) {
    if (member.field_id == id) return &member;
    if (const ColumnType* inner = member.kind == SchemaKind::record ? find_field(member, id) : nullptr)
      return inner;
  }
  return nullptr;
}

}  // namespace tidegate::iceberg
