#pragma once

#include <string_view>

#include "base/bytes.hpp"
#include "base/field_reader.hpp"

namespace tidegate::debezium {

/// Reads a document of MongoDB's connector: a string that holds Extended JSON. It replaces `out` by plain
/// JSON, in which an id is its text, a number a number, and a date RFC 3339 text. Throws Unusable.
void read_document(std::string_view string, FieldReader& validator, Bytes& out);

}  // namespace tidegate::debezium
