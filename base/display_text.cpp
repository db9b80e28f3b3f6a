#include "base/display_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "base/time_text.hpp"

namespace tidegate {

std::string display_key(std::string_view key) {
  std::string text(key);
  std::replace(text.begin(), text.end(), key_separator, '/');
  return text.find('\\') == std::string::npos ? text : unquote('"' + text + '"');
}

std::vector<std::string> split_key(std::string_view key) {
  std::vector<std::string> parts;
  for (std::size_t begin = 0; begin <= key.size();) {
    const std::size_t end = std::min(key.find(key_separator, begin), key.size());
    parts.push_back(unquote('"' + std::string(key.substr(begin, end - begin)) + '"'));
    begin = end + 1;
  }
  return parts;
}

std::string key_text_of(std::string_view plain) {
  return key_text(json_string(plain));
}

std::string_view key_without_slice(std::string_view key, bool sliced) {
  return sliced ? key.substr(std::min(key.size(), slice_of(key, true).size() + 1)) : key;
}

std::string display_time(EventTime time) {
  if (time.finite()) return format_time(time);
  return time == EventTime::min() ? "none" : "ended";
}

std::string time_json(EventTime time) {
  return time.finite() ? json_string(format_time(time)) : "null";
}

std::string display_duration(Duration span) {
  using namespace std::chrono_literals;
  const Duration size = std::chrono::abs(span);
  if (size >= 1s && size < 1min) return fmt::format("{}s", static_cast<double>(span / 100ms) / 10);
  const Duration unit = size >= 1min ? 1s : size >= 1ms ? 1ms : size >= 1us ? 1us : Duration{1};
  return format_duration(span == forever ? span : span - span % unit);
}

}  // namespace tidegate
