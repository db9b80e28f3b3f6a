#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace tidegate {

/// The length of the multi-byte UTF-8 sequence that starts `text`, or 0 if no valid one does.
std::size_t character_length(std::string_view text);

/// Whether all of `text` is a number by JSON's grammar.
bool is_json_number(std::string_view text);

/// Appends `text` as a JSON string, with its quotes. Bytes that are not UTF-8 become U+FFFD.
void append_json_string(Bytes& out, std::string_view text);
std::string json_string(std::string_view text);

void append_integer(Bytes& out, std::int64_t number);
/// The shortest JSON number that reads back the same; `null` if it is not finite.
void append_double(Bytes& out, double number);

/// Appends the "key text" of a valid JSON value, the canonical form in which keys are compared: `42`, `42.0`
/// and `"42"` all give 42. It is the inside of a JSON string with the fewest escapes, so it holds no control
/// character.
void append_key_text(Bytes& out, std::string_view json);
std::string key_text(std::string_view json);

/// Decodes a JSON string, which is given with its quotes. For any other text the result is meaningless, but
/// the call is safe.
std::string unquote(std::string_view json);

}  // namespace tidegate
