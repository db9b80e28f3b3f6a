#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

// The engine's values as findings give them.
namespace tidegate {

/// The user's characters of a key text, with `/` between its parts.
std::string plain_text(std::string_view key);
/// A key's parts as their own characters, with JSON's escapes taken out.
std::vector<std::string> split_key(std::string_view key);
/// The key text of one part.
std::string key_text_of(std::string_view plain);
/// A key without its slice.
std::string_view entity_of(std::string_view key, bool sliced);

/// With words for the infinities.
std::string time_words(EventTime time);
/// `null` for the infinities.
std::string time_json(EventTime time);
/// Rounded for reading: `1.2s`, `1h22m3s`.
std::string duration_words(Duration span);

}  // namespace tidegate
