#pragma once

#include <string>
#include <string_view>

#include "base/bytes.hpp"

// A published key of one field is a JSON string, and one of several is an array of strings.
namespace tidegate {

/// Appends a key as JSON. `key` must not start with its slice.
void append_published_key(Bytes& out, std::string_view key);
/// The inverse of `append_published_key`. `json` must be valid.
std::string key_of_published(std::string_view json);

}  // namespace tidegate
