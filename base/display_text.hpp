#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

// The engine's values as findings give them.
namespace tidegate {

/// The user's characters of a key text, with `/` between its parts.
std::string display_key(std::string_view key);
/// A key's parts as their own characters, with JSON's escapes taken out.
std::vector<std::string> split_key(std::string_view key);
/// The key text of one part.
std::string key_text_of(std::string_view plain);
/// A key without its slice.
std::string_view key_without_slice(std::string_view key, bool sliced);

/// With words for the infinities.
std::string display_time(EventTime time);
/// `null` for the infinities.
std::string time_json(EventTime time);
/// Rounded for reading: `1.2s`, `1h22m3s`.
std::string display_duration(Duration span);

}  // namespace tidegate
