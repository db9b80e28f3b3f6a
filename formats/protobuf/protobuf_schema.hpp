#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/schemas/message_schema.hpp"

namespace tidegate::protobuf {

/// Gives the text of an imported file, or nothing if there is none of that name.
using FindImport = std::function<std::optional<std::string>(const std::string& name)>;

/// For values that are all of one `message`, which may be left empty if the file has only one. Both throw
/// BadSchema.
std::shared_ptr<const MessageSchema> compile_message(std::string_view text, const FindImport& find_import,
                                                     const std::string& message);
/// For values that start with Confluent's message indexes, which pick one of the file's messages.
std::shared_ptr<const MessageSchema> compile_indexed(std::string_view text, const FindImport& find_import);

}  // namespace tidegate::protobuf
