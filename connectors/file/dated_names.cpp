#include "connectors/file/dated_names.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/text_cursor.hpp"
#include "connectors/file/path_patterns.hpp"

namespace tidegate {
namespace {

/// Past what may stand between two parts of a date: nothing, a mark, or a folder's name such as `/hour=`.
std::size_t skip_date_separator(std::string_view path, std::size_t at) {
  if (at == path.size() || std::string_view("-_.:T /").find(path[at]) == std::string_view::npos) return at;
  const std::size_t word_end = path.find_first_not_of("abcdefghijklmnopqrstuvwxyz", at + 1);
  return path[at] == '/' && word_end < path.size() && path[word_end] == '=' ? word_end + 1 : at + 1;
}

/// The length of the date that starts at `begin`: a year and a month, and as many of a day, an hour, minutes
/// and seconds as follow. 0 if there is none.
std::size_t date_length(std::string_view path, std::size_t begin) {
  struct Part {
    std::size_t digits;
    int least, greatest;
  };
  constexpr std::array<Part, 6> parts{
      {{4, 1970, 2099}, {2, 1, 12}, {2, 1, 31}, {2, 0, 23}, {2, 0, 59}, {2, 0, 59}}};
  if (begin > 0 && is_digit(path[begin - 1])) return 0;
  std::size_t length = 0;
  std::size_t at = begin;
  for (const Part& part : parts) {
    int number = 0;
    if (!TextCursor(path.substr(at)).take_number(part.digits, part.digits, number) || number < part.least ||
        number > part.greatest)
      break;
    at += part.digits;
    if (part.digits == 2 && (at == path.size() || !is_digit(path[at]))) length = at - begin;
    at = skip_date_separator(path, at);
  }
  return length;
}

}  // namespace

std::optional<std::string> glob_of_dated_names(const std::vector<std::string>& paths) {
  if (paths.empty()) return std::nullopt;
  const std::string& first = paths.front();
  if (std::ranges::any_of(paths, [&](const std::string& path) { return path.size() != first.size(); }))
    return std::nullopt;
  std::string glob;
  for (std::size_t at = 0; at < first.size();) {
    const std::size_t date = date_length(first, at);
    const std::string part = first.substr(at, std::max<std::size_t>(date, 1));
    if (std::ranges::all_of(
            paths, [&](const std::string& path) { return path.compare(at, part.size(), part) == 0; })) {
      glob += escape_pattern(part);
    } else if (date > 0 && std::ranges::all_of(paths, [&](const std::string& path) {
                 return date_length(path, at) == date;
               })) {
      for (const char byte : part) glob += is_digit(byte) ? '?' : byte;
    } else {
      return std::nullopt;
    }
    at += part.size();
  }
  const bool fits =
      std::ranges::all_of(paths, [&](const std::string& path) { return matches_pattern(glob, path); });
  return fits && has_wildcards(glob) ? std::optional(glob) : std::nullopt;
}

}  // namespace tidegate
