#include "base/zone_names.hpp"

#include <absl/strings/ascii.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/trim.hpp"

namespace tidegate {
namespace {

bool is_spelled_like_zone(std::string_view name) {
  constexpr std::size_t longest = 40;
  const auto fits = [](unsigned char byte) {
    return absl::ascii_isalnum(byte) || byte == '/' || byte == '_' || byte == '-' || byte == '+';
  };
  return !name.empty() && name.size() <= longest && absl::ascii_isupper(name.front()) &&
         std::ranges::all_of(name, fits);
}

/// A zone without letters of its own is abbreviated to its offset, as in `-0300 -03`.
bool is_zone_abbreviation(std::string_view word) {
  if (word.size() < 3 || word.size() > 5) return false;
  if (word.front() == '+' || word.front() == '-')
    return std::ranges::all_of(word.substr(1), absl::ascii_isdigit);
  return std::ranges::all_of(word, absl::ascii_isupper);
}

/// RFC 9557 puts the zone in the first pair of brackets, and tags such as `[u-ca=iso8601]` after it.
std::optional<ZoneSuffix> split_bracketed_zone(std::string_view text) {
  const std::size_t open = text.find('[');
  if (open == std::string_view::npos) return std::nullopt;
  std::string_view name = text.substr(open + 1, text.find(']', open) - open - 1);
  if (name.starts_with('!')) name.remove_prefix(1);
  if (name.empty()) return std::nullopt;
  return ZoneSuffix{trimmed(text.substr(0, open), " "), name};
}

}  // namespace

std::optional<ZoneSuffix> split_zone_suffix(std::string_view text) {
  if (text.ends_with(']')) return split_bracketed_zone(text);
  // Go prints its monotonic clock after the zone.
  text = text.substr(0, text.find(" m="));
  const std::size_t space = text.rfind(' ');
  if (space == std::string_view::npos) return std::nullopt;
  const std::string_view name = text.substr(space + 1);
  const bool is_full = name.find('/') != std::string_view::npos && is_spelled_like_zone(name);
  if (!is_full && !is_zone_abbreviation(name)) return std::nullopt;
  return ZoneSuffix{text.substr(0, space), name, !is_full};
}

std::optional<absl::TimeZone> find_zone(std::string_view name) {
  // Most inputs keep to one zone, and Abseil takes a lock for each look-up.
  thread_local std::string last_name;
  thread_local absl::TimeZone last_zone;
  if (!is_spelled_like_zone(name)) return std::nullopt;
  if (name == last_name) return last_zone;
  // Abseil remembers every name that it is asked for, so it is asked only for those that exist.
  const char* const folder = std::getenv("TZDIR");
  std::string path = folder != nullptr && *folder != 0 ? folder : "/usr/share/zoneinfo";
  absl::TimeZone zone;
  if (::access(path.append("/").append(name).c_str(), R_OK) != 0 ||
      !absl::LoadTimeZone(std::string(name), &zone))
    return std::nullopt;
  last_name = name;
  return last_zone = zone;
}

}  // namespace tidegate
