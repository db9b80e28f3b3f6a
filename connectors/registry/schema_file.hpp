#pragma once

#include <memory>

#include "formats/schemas/message_schema.hpp"
#include "plan/plan.hpp"

namespace tidegate::registry {

/// The source's `schema`, or null if it has none. Throws BadSchema.
std::shared_ptr<const MessageSchema> compile_schema_file(const SourcePlan& source);

}  // namespace tidegate::registry
