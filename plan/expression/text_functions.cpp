#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <clocale>
#include <cwctype>

#include "base/json_text.hpp"
#include "base/utf8.hpp"
#include "plan/expression/functions.hpp"

namespace tidegate::sql {
namespace {

std::string_view first_character(std::string_view text) {
  return text.substr(0, std::max<std::size_t>(character_length(text), 1));
}

std::string_view last_character(std::string_view text) {
  std::size_t begin = text.size() - 1;
  while (begin > 0 && continues_character(text[begin])) --begin;
  return text.substr(begin);
}

/// The bytes of the first `count` characters.
std::size_t bytes_of_characters(std::string_view text, WideInteger count) {
  std::size_t end = 0;
  for (; end < text.size() && count > 0; --count) end += first_character(text.substr(end)).size();
  return end;
}

template <bool Upper>
Scalar change_case(Call& call) {
  // The process's own locale would make results differ between machines.
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  constexpr unsigned sharp_s = 0xDF;
  constexpr unsigned capital_sharp_s = 0x1E9E;
  std::string changed;
  for (std::string_view rest = call[0].text; !rest.empty();) {
    const std::string_view character = first_character(rest);
    rest.remove_prefix(character.size());
    if (character.size() == 1) {
      const auto byte = static_cast<unsigned char>(character.front());
      changed += Upper ? absl::ascii_toupper(byte) : absl::ascii_tolower(byte);
      continue;
    }
    if (unicode == nullptr) return call.refuse(0, "is not ASCII, and this system lacks the locale C.UTF-8");
    const unsigned code = code_point(character);
    append_utf8(changed, !Upper            ? towlower_l(code, unicode)
                         : code == sharp_s ? capital_sharp_s
                                           : towupper_l(code, unicode));
  }
  return call.text(std::move(changed));
}

Scalar trim_text(Call& call) {
  // Unicode's space separators, which leave out the tab.
  constexpr std::string_view spaces =
      " \u00A0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u202F\u205F\u3000";
  const std::string_view unwanted = call.size() > 1 ? call[1].text : spaces;
  std::string_view text = call[0].text;
  while (!text.empty() && unwanted.find(first_character(text)) != std::string_view::npos)
    text.remove_prefix(first_character(text).size());
  while (!text.empty() && unwanted.find(last_character(text)) != std::string_view::npos)
    text.remove_suffix(last_character(text).size());
  return Scalar::of_text(text);
}

Scalar length_of(Call& call) {
  if (call[0].type == Type::list) return list_length(call[0]);
  const Scalar text = call.converter.convert(call[0], Type::text);
  return text.is_null() ? call.refuse(0, "is neither text nor a list")
                        : Scalar::of_integer(count_characters(text.text));
}

/// A negative start counts from the end, and a negative length takes what is before the start.
Scalar substring(Call& call) {
  const auto bounded = [](WideInteger number) {
    return std::clamp<WideInteger>(number, INT64_MIN, INT64_MAX);
  };
  std::string_view text = call[0].text;
  const WideInteger start = bounded(call[1].integer);
  const WideInteger from = start < 0 ? count_characters(text) + start : start - 1;
  const WideInteger to = call.size() > 2 ? from + bounded(call[2].integer) : INT64_MAX;
  text = text.substr(0, bytes_of_characters(text, std::max(from, to)));
  return Scalar::of_text(text.substr(bytes_of_characters(text, std::min(from, to))));
}

Scalar split_part(Call& call) {
  const std::string_view separator = call[1].text;
  std::vector<std::string_view> parts;
  for (std::string_view rest = call[0].text; !rest.empty() || !separator.empty();) {
    const std::size_t end = separator.empty() ? first_character(rest).size() : rest.find(separator);
    parts.push_back(rest.substr(0, end));
    if (end == std::string_view::npos) break;
    rest.remove_prefix(end + separator.size());
  }
  const auto count = static_cast<WideInteger>(parts.size());
  const WideInteger index = call[2].integer < 0 ? count + call[2].integer : call[2].integer - 1;
  return Scalar::of_text(index >= 0 && index < count ? parts[static_cast<std::size_t>(index)] : "");
}

Scalar replace_text(Call& call) {
  const std::string_view old = call[1].text;
  if (old.empty()) return call[0];
  std::string replaced;
  std::string_view rest = call[0].text;
  for (std::size_t at = rest.find(old); at != std::string_view::npos; at = rest.find(old)) {
    replaced.append(rest.substr(0, at)).append(call[2].text);
    if (replaced.size() > max_text_bytes) return call.refuse(0, "makes a text over 1 MiB");
    rest.remove_prefix(at + old.size());
  }
  return call.text(replaced.append(rest));
}

Scalar contains_part(Call& call) {
  if (call[0].type == Type::list) return list_contains(call);
  const Scalar text = call.converter.convert(call[0], Type::text);
  const Scalar part = call.converter.convert(call[1], Type::text);
  if (text.is_null() || part.is_null()) return call.refuse(text.is_null() ? 0 : 1, "is not text");
  return Scalar::of_boolean(text.text.find(part.text) != std::string_view::npos);
}

Scalar sha256_of(Call& call) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(call[0].text.data()), call[0].text.size(), digest.data());
  return call.text(absl::BytesToHexString({reinterpret_cast<const char*>(digest.data()), digest.size()}));
}

}  // namespace

Functions text_functions() {
  using enum Type;
  return {
      {"lower", {text}, text, change_case<false>},
      {"upper", {text}, text, change_case<true>},
      {"trim", {text, text}, text, trim_text, 0, 1},
      {"length", {any}, number, length_of},
      {"len", {any}, number, length_of},
      {"substr", {text, integer, integer}, text, substring, 0, 1},
      {"split_part", {text, text, integer}, text, split_part},
      {"replace", {text, text, text}, text, replace_text},
      {"starts_with",
       {text, text},
       boolean,
       [](Call& call) { return Scalar::of_boolean(call[0].text.starts_with(call[1].text)); }},
      {"ends_with",
       {text, text},
       boolean,
       [](Call& call) { return Scalar::of_boolean(call[0].text.ends_with(call[1].text)); }},
      {"contains", {any, any}, boolean, contains_part},
      {"sha256", {text}, text, sha256_of},
  };
}

}  // namespace tidegate::sql
