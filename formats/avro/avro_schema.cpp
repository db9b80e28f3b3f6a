#include "formats/avro/avro_schema.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>

#include "base/json.hpp"
#include "base/json_text.hpp"
#include "formats/schemas/connect_fields.hpp"

namespace tidegate::avro {
namespace {

struct Primitive {
  std::string_view name;
  Kind kind;
  std::string_view in_connect;
};

constexpr std::array<Primitive, 8> primitives{{{"null", Kind::null, ""},
                                               {"boolean", Kind::boolean, "boolean"},
                                               {"int", Kind::integer, "int32"},
                                               {"long", Kind::integer, "int64"},
                                               {"float", Kind::float32, "float"},
                                               {"double", Kind::float64, "double"},
                                               {"string", Kind::string, "string"},
                                               {"bytes", Kind::bytes, "bytes"}}};

struct TimeType {
  std::string_view name;
  Logical logical;
  std::int64_t per_second;
};

constexpr std::array<TimeType, 9> time_types{
    {{"date", Logical::date, 1},
     {"time-millis", Logical::time, 1000},
     {"time-micros", Logical::time, 1'000'000},
     {"timestamp-millis", Logical::timestamp, 1000},
     {"timestamp-micros", Logical::timestamp, 1'000'000},
     {"timestamp-nanos", Logical::timestamp, 1'000'000'000},
     {"local-timestamp-millis", Logical::local_timestamp, 1000},
     {"local-timestamp-micros", Logical::local_timestamp, 1'000'000},
     {"local-timestamp-nanos", Logical::local_timestamp, 1'000'000'000}}};

/// As Avro prescribes, a logical type that is unknown or does not fit its type is ignored.
void read_logical_type(const Json& json, Type& type) {
  const std::string name = json["logicalType"].string();
  const auto* time = std::ranges::find(time_types, name, &TimeType::name);
  const std::int64_t scale = json["scale"].integer().value_or(0);
  if (type.kind == Kind::integer && time != time_types.end()) {
    type.logical = time->logical;
    type.per_second = time->per_second;
  } else if (name == "decimal" && (type.kind == Kind::bytes || type.kind == Kind::fixed)) {
    if (scale != static_cast<std::int32_t>(scale)) throw BadSchema("a decimal's `scale` is out of range");
    type.logical = Logical::decimal;
    type.scale = static_cast<std::int32_t>(scale);
  } else if (type.kind == Kind::fixed && name == "uuid" && type.size == 16) {
    type.logical = Logical::uuid;
  } else if (type.kind == Kind::fixed && name == "duration" && type.size == 12) {
    type.logical = Logical::duration;
  }
}

/// Makes the types of one or more schemas, which share their names.
class SchemaParser {
 public:
  SchemaParser(std::deque<Type>& types, bool for_debezium) : types_(types), for_debezium_(for_debezium) {}

  const Type& parse(std::string_view text) {
    const std::optional<Json> json = Json::parse(text);
    if (!json) throw BadSchema("it is not valid JSON, or is nested more than 64 deep");
    own_names_.clear();
    return parse_type(*json, "", 0);
  }

 private:
  const Type& parse_type(const Json& json, const std::string& space, std::size_t depth) {
    if (depth > MessageSchema::max_depth) throw BadSchema("it is nested more than 64 deep");
    if (!json.is_string() && !json.is_object()) return parse_union(json, space, depth);
    const Json& stated = json.is_object() ? json["type"] : json;
    if (!stated.is_string()) return parse_type(stated, space, depth + 1);
    const std::string name = stated.string();
    if (const auto* found = std::ranges::find(primitives, name, &Primitive::name); found != primitives.end())
      return parse_primitive(json, *found);
    if (json.is_string()) return find(name, space);
    if (name == "record" || name == "error") return parse_record(json, space, depth);
    if (name == "enum") return parse_enum(json, space);
    if (name == "fixed") return parse_fixed(json, space);
    if (name != "array" && name != "map") return find(name, space);
    Type& type = types_.emplace_back(Type{name == "map" ? Kind::map : Kind::array});
    type.parts.push_back(&parse_type(json[name == "map" ? "values" : "items"], space, depth + 1));
    return type;
  }

  const Type& parse_primitive(const Json& json, const Primitive& primitive) {
    Type& type = types_.emplace_back(Type{primitive.kind});
    read_logical_type(json, type);
    const std::string name = json["connect.name"].string();
    if (!for_debezium_ || name.empty() || type.logical == Logical::decimal) return type;
    type.logical = Logical::none;
    type.connect_type = connect::named_type(primitive.in_connect, name, json["connect.parameters"]);
    return type;
  }

  const Type& parse_union(const Json& json, const std::string& space, std::size_t depth) {
    if (json.items().empty()) throw BadSchema("a type is absent, or is no name, object or list of types");
    Type& type = types_.emplace_back(Type{Kind::choice});
    for (const Json& branch : json.items()) {
      type.parts.push_back(&parse_type(branch, space, depth + 1));
      if (type.parts.back()->kind == Kind::choice) throw BadSchema("a union holds another union");
    }
    return type;
  }

  const Type& parse_record(const Json& json, std::string space, std::size_t depth) {
    Type& type = define(json, Kind::record, space);
    if (json["fields"].is_null()) throw BadSchema("a record has no `fields`");
    std::set<std::string> names;
    for (const Json& field : json["fields"].items()) {
      const std::string name = checked_name(field["name"]);
      if (!names.insert(name).second) throw BadSchema(fmt::format("a record has two fields `{}`", name));
      type.parts.push_back(&parse_type(field["type"], space, depth + 1));
      type.labels.push_back((type.names.empty() ? "" : ",") + json_string(name) + ':');
      type.names.push_back(name);
      type.size += type.labels.back().size() + std::string_view("null").size();
    }
    return type;
  }

  const Type& parse_enum(const Json& json, std::string space) {
    Type& type = define(json, Kind::enumeration, space);
    for (const Json& symbol : json["symbols"].items())
      type.labels.push_back(json_string(checked_name(symbol)));
    return type;
  }

  const Type& parse_fixed(const Json& json, std::string space) {
    Type& type = define(json, Kind::fixed, space);
    const std::int64_t size = json["size"].integer().value_or(-1);
    if (size < 0) throw BadSchema("a `fixed` has no `size`");
    type.size = static_cast<std::size_t>(size);
    read_logical_type(json, type);
    return type;
  }

  /// Makes a named type, and sets `space` to its namespace.
  Type& define(const Json& json, Kind kind, std::string& space) {
    std::string name = checked_name(json["name"]);
    if (const std::size_t dot = name.rfind('.'); dot != std::string::npos) {
      space = name.substr(0, dot);
      name.erase(0, dot + 1);
    } else if (const Json& stated = json["namespace"]; stated.is_string()) {
      space = stated.string().empty() ? "" : checked_name(stated);
    }
    const std::string full_name = space + '.' + name;
    // A schema may repeat what one of its references defines.
    if (!own_names_.insert(full_name).second) throw BadSchema(fmt::format("it defines `{}` twice", name));
    Type& type = types_.emplace_back(Type{kind});
    named_[full_name] = &type;
    return type;
  }

  const Type& find(const std::string& name, const std::string& space) const {
    const std::string in_space = name.find('.') != std::string::npos ? name : space + '.' + name;
    for (const std::string& full_name : {in_space, '.' + name}) {
      if (const auto found = named_.find(full_name); found != named_.end()) return *found->second;
    }
    throw BadSchema(fmt::format("it uses the type `{:.200}`, but does not define it", name));
  }

  static std::string checked_name(const Json& json) {
    constexpr std::size_t longest = 1024;
    std::string name = json.string();
    if (name.empty() || name.size() > longest)
      throw BadSchema("a name is absent, or longer than 1,024 bytes");
    return name;
  }

  std::deque<Type>& types_;
  bool for_debezium_;
  std::map<std::string, const Type*> named_;
  std::set<std::string> own_names_;
};

/// Lists the types that Kafka Connect has named.
class ConnectFields {
 public:
  /// Each record is visited once for each level, however many fields have it as their type.
  const std::string& of_record(const Type& record, int levels) {
    const auto [entry, is_new] = known_.try_emplace({&record, levels});
    for (std::size_t field = 0; is_new && levels > 0 && field < record.names.size(); ++field)
      connect::add_field(entry->second, record.names[field], of_type(*record.parts[field], levels - 1));
    return entry->second;
  }

 private:
  std::string of_type(const Type& type, int levels) {
    if (type.kind == Kind::record) return connect::struct_type(of_record(type, levels));
    if (type.kind == Kind::array)
      return levels == 0 ? "" : connect::array_type(of_type(*type.parts.front(), levels - 1));
    if (type.kind != Kind::choice) return type.connect_type;
    return of_type(*(type.parts.front()->kind == Kind::null ? type.parts.back() : type.parts.front()),
                   levels);
  }

  std::map<std::pair<const Type*, int>, std::string> known_;
};

std::size_t checked_size(std::string_view text, std::span<const SchemaReference> references) {
  std::size_t size = text.size();
  for (const SchemaReference& reference : references) size += reference.text.size();
  if (size > MessageSchema::max_bytes) throw BadSchema("it is larger than 1 MiB");
  return size;
}

}  // namespace

Schema::Schema(std::string_view text, std::span<const SchemaReference> references, bool for_debezium)
    : MessageSchema(checked_size(text, references)) {
  SchemaParser parser(types_, for_debezium);
  for (const SchemaReference& reference : references) parser.parse(reference.text);
  root_ = &parser.parse(text);
  if (for_debezium) connect_fields_ = ConnectFields().of_record(*root_, connect::levels);
}

}  // namespace tidegate::avro
