#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "formats/schemas/message_schema.hpp"

namespace tidegate::registry {

/// What is known of a schema's id. With neither member, the registry has yet to answer.
struct SchemaLookup {
  std::shared_ptr<const MessageSchema> schema;
  std::string fault;  ///< Why its messages are rejected.
};

/// It must not block.
using FindSchema = std::function<SchemaLookup(std::uint32_t id)>;

}  // namespace tidegate::registry
