#pragma once

#include <memory>
#include <string_view>

#include "formats/schemas/message_schema.hpp"

namespace tidegate {

/// JSON describes itself, so values are not validated against the schema. It gives the types of columns
/// and, if it is `for_debezium`, Kafka Connect's type names. Throws BadSchema.
std::shared_ptr<const MessageSchema> compile_json_schema(std::string_view text, bool for_debezium);

}  // namespace tidegate
