#include "runtime/formats/spelled_number.hpp"

#include <algorithm>
#include <array>

#include "messages/json_text.hpp"

namespace tidegate {
namespace {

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
  std::string json = take(text, "-") || take(text, "\u2212") ? "-" : "";
  if (json.empty()) take(text, "+");
  const std::size_t leading = take_digits(text, json);
  if (leading == 0) return std::nullopt;
  const std::array<std::string_view, 5> marks{decimal == ',' ? "." : ",", " ", "'", "\u00A0", "\u202F"};
  const auto* mark = std::ranges::find_if(marks, [&](std::string_view one) { return text.starts_with(one); });
  while (mark != marks.end() && take(text, *mark)) {
    if (leading > 3 || take_digits(text, json) != 3) return std::nullopt;
  }
  if (take(text, {&decimal, 1})) json += '.';
  json += text;
  const bool has_stray_point = decimal == ',' && text.find('.') != std::string_view::npos;
  return is_json_number(json) && !has_stray_point ? std::optional(json) : std::nullopt;
}

}  // namespace tidegate
