#include "formats/spelled_number.hpp"

#include <algorithm>
#include <array>

#include "base/json_text.hpp"

namespace tidegate {
namespace {

constexpr std::string_view minus_sign = "\u2212";
constexpr std::string_view no_break_space = "\u00A0";
constexpr std::string_view narrow_no_break_space = "\u202F";

bool take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

std::size_t take_digits(std::string_view& text, std::string& into) {
  const std::size_t count = std::min(text.find_first_not_of("0123456789"), text.size());
  into.append(text.substr(0, count));
  text.remove_prefix(count);
  return count;
}

}  // namespace

std::optional<std::string> read_spelled_number(std::string_view text, char decimal) {
  std::string json = take(text, "-") || take(text, minus_sign) ? "-" : "";
  if (json.empty()) take(text, "+");
  const std::size_t leading = take_digits(text, json);
  if (leading == 0) return std::nullopt;
  const std::array<std::string_view, 5> marks{decimal == ',' ? "." : ",", " ", "'", no_break_space,
                                              narrow_no_break_space};
  const auto* mark = std::ranges::find_if(marks, [&](std::string_view one) { return text.starts_with(one); });
  while (mark != marks.end() && take(text, *mark)) {
    if (leading > 3 || take_digits(text, json) != 3) return std::nullopt;
  }
  if (take(text, {&decimal, 1})) json += '.';
  json += text;
  const bool has_stray_point = decimal == ',' && text.find('.') != std::string_view::npos;
  return is_json_number(json) && !has_stray_point ? std::optional(json) : std::nullopt;
}

bool looks_like_typeset_number(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return false;
  const bool has_digit = text.find_first_of("0123456789") != std::string_view::npos;
  do {
    text.remove_prefix(std::min(text.find_first_not_of("0123456789.,' +-eE"), text.size()));
  } while (take(text, minus_sign) || take(text, no_break_space) || take(text, narrow_no_break_space));
  return has_digit && text.empty();
}

}  // namespace tidegate
