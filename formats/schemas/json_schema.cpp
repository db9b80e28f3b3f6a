#include "formats/schemas/json_schema.hpp"

#include <optional>
#include <string>

#include "base/json.hpp"
#include "formats/schemas/connect_fields.hpp"

namespace tidegate {
namespace {

std::string connect_fields_of(const Json& object, int levels);

/// Confluent's converter gives a type's name as its title, and an optional type as a choice of it and null.
std::string connect_type_of(const Json& schema, int levels) {
  for (const Json& choice : schema["oneOf"].items()) {
    if (choice["type"].string() != "null") return connect_type_of(choice, levels);
  }
  const std::string type = schema["type"].string();
  if (type == "object") return connect::struct_type(connect_fields_of(schema, levels));
  if (type == "array")
    return levels == 0 ? "" : connect::array_type(connect_type_of(schema["items"], levels - 1));
  const std::string stated = schema["connect.type"].string();
  return connect::named_type(stated.empty() ? type : stated, schema["title"].string(),
                             schema["connect.parameters"]);
}

std::string connect_fields_of(const Json& object, int levels) {
  std::string fields;
  if (levels == 0) return fields;
  for (const Json::Member& property : object["properties"].members())
    connect::add_field(fields, property.name, connect_type_of(property.value, levels - 1));
  return fields;
}

/// What is given by a reference stays unknown.
ColumnType column_type_of(const Json& schema) {
  using Kind = ColumnType::Kind;
  ColumnType type;
  const auto widen_to = [&](const std::string& name) {
    if (name == "boolean") type.widen(ColumnType::of(Kind::boolean));
    if (name == "integer") type.widen(ColumnType::of(Kind::bigint));
    if (name == "number") type.widen(ColumnType::of(Kind::real));
    if (name == "string") type.widen(ColumnType::of(Kind::varchar));
    if (name == "array") type.widen(ColumnType::list_of(column_type_of(schema["items"])));
    if (name != "object") return;
    ColumnType record = ColumnType::of(Kind::record);
    for (const Json::Member& property : schema["properties"].members())
      record.add_member(property.name, column_type_of(property.value));
    type.widen(record);
  };
  widen_to(schema["type"].string());
  for (const Json& name : schema["type"].items()) widen_to(name.string());
  for (const char* choices : {"oneOf", "anyOf"}) {
    for (const Json& choice : schema[choices].items()) type.widen(column_type_of(choice));
  }
  return type;
}

class JsonSchema final : public MessageSchema {
 public:
  JsonSchema(std::string_view text, std::string connect_fields) : MessageSchema(0), text_(text) {
    connect_fields_ = std::move(connect_fields);
  }

  void append_json(Bytes& out, std::string_view value) const override { out.append(value); }
  bool is_json() const override { return true; }
  ColumnType record_type(std::string_view /*value*/) const override {
    return column_type_of(Json::parse(text_).value_or(Json()));
  }

 private:
  std::string text_;
};

}  // namespace

std::shared_ptr<const MessageSchema> compile_json_schema(std::string_view text, bool for_debezium) {
  if (!for_debezium) return std::make_shared<const JsonSchema>(text, "");
  if (text.size() > MessageSchema::max_bytes) throw BadSchema("it is larger than 1 MiB");
  const std::optional<Json> schema = Json::parse(text);
  if (!schema) throw BadSchema("it is not valid JSON, or is nested too deep");
  return std::make_shared<const JsonSchema>(text, connect_fields_of(*schema, connect::levels));
}

}  // namespace tidegate
