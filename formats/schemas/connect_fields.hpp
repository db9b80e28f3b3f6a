#pragma once

#include <string>
#include <string_view>

#include "base/json.hpp"
#include "base/json_text.hpp"
#include "formats/schemas/message_schema.hpp"

// Writes the parts of a Kafka Connect schema that Debezium's decoder reads. A type is the members of its JSON
// object, and is empty if neither it nor a part of it has a name.
namespace tidegate::connect {

/// The levels from an envelope down to the items of a column's list.
inline constexpr int levels = 3;

inline std::string named_type(std::string_view type, const std::string& name, const Json& parameters) {
  if (name.empty()) return {};
  std::string members = R"("type":)" + json_string(type) + R"(,"name":)" + json_string(name);
  if (parameters.is_object()) members.append(R"(,"parameters":)").append(parameters.dump());
  return members;
}

inline std::string array_type(const std::string& items) {
  return items.empty() ? "" : R"("type":"array","items":{)" + items + '}';
}

inline std::string struct_type(const std::string& fields) {
  return fields.empty() ? "" : R"("type":"struct","fields":)" + fields;
}

/// `fields` is a JSON list, or empty. Throws BadSchema.
inline void add_field(std::string& fields, std::string_view name, const std::string& type) {
  if (type.empty()) return;
  if (fields.empty()) {
    fields = "[";
  } else {
    fields.back() = ',';
  }
  fields.append("{").append(type).append(R"(,"field":)").append(json_string(name)).append("}]");
  if (fields.size() > MessageSchema::max_bytes) throw BadSchema("its named types take more than 1 MiB");
}

}  // namespace tidegate::connect
