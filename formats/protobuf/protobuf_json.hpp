#pragma once

#include <google/protobuf/descriptor.h>

#include <string_view>

#include "formats/schemas/message_schema.hpp"

namespace tidegate::protobuf {

/// Appends a message as JSON. The library's dynamic messages would take memory for every field of every
/// submessage before any limit could be checked, so this reads the wire format itself. Throws Undecodable.
void append_message(Bytes& out, const google::protobuf::Descriptor& message, std::string_view bytes,
                    ExpansionLimit limit);

}  // namespace tidegate::protobuf
