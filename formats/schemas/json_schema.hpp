#pragma once

#include <memory>
#include <string_view>

#include "formats/schemas/message_schema.hpp"

namespace tidegate {

/// JSON describes itself, so values are not validated against the schema. It only gives Kafka Connect's type
/// names, if it is `for_debezium`. Throws BadSchema.
std::shared_ptr<const MessageSchema> compile_json_schema(std::string_view text, bool for_debezium);

}  // namespace tidegate
