#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

// Keys, times and answers in the forms that users see and type, as in admin requests and responses.
namespace tidegate {

/// A key as a user would write it: unescaped, with `/` between its parts.
std::string display_key(std::string_view key);
/// The parts of a key, each unescaped.
std::vector<std::string> split_key(std::string_view key);
/// The key text of one unescaped part of a key.
std::string key_text_of(std::string_view plain);
/// A key without its slice.
std::string_view key_without_slice(std::string_view key, bool sliced);

/// RFC 3339, or `none` and `ended` for the infinities.
std::string display_time(EventTime time);
/// A JSON string, or `null` for the infinities.
std::string time_json(EventTime time);
/// Rounded for reading: `1.2s`, `1h22m3s`.
std::string display_duration(Duration span);

}  // namespace tidegate
