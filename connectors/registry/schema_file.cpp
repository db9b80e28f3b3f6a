#include "connectors/registry/schema_file.hpp"

#include <optional>
#include <string>

#include "formats/avro/avro_schema.hpp"
#include "formats/protobuf/protobuf_schema.hpp"
#include "plan/schema_plan.hpp"

namespace tidegate::registry {

std::shared_ptr<const MessageSchema> compile_schema_file(const SourcePlan& source) {
  if (!source.schema) return nullptr;
  const SchemaFile& file = *source.schema;
  if (source.format == Format::avro) return std::make_shared<const avro::Schema>(file.text);
  const auto find_import = [&](const std::string& name) -> std::optional<std::string> {
    const auto found = file.imports.find(name);
    return found == file.imports.end() ? std::nullopt : std::optional(found->second);
  };
  return protobuf::compile_message(file.text, find_import, file.message);
}

}  // namespace tidegate::registry
