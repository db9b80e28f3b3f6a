#include "base/json_text.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/fast_text.hpp"
#include "base/text_cursor.hpp"
#include "base/utf8.hpp"

namespace tidegate {
namespace {

void append_escape(Bytes& out, unsigned char byte) {
  constexpr std::string_view named = "\"\\\n\r\t";
  constexpr std::string_view hex = "0123456789abcdef";
  out.append('\\');
  if (const auto at = named.find(static_cast<char>(byte)); at != std::string_view::npos) {
    out.append("\"\\nrt"[at]);
    return;
  }
  out.append("u00");
  out.append(hex[byte / 16]);
  out.append(hex[byte % 16]);
}

void append_escaped(Bytes& out, std::string_view text) {
  std::size_t plain = 0;
  for (std::size_t at = 0; at < text.size();) {
    const auto byte = static_cast<unsigned char>(text[at]);
    const bool needs_escape = byte < 0x20 || byte == '"' || byte == '\\';
    const std::size_t length = needs_escape ? 0 : byte < 0x80 ? 1 : character_length(text.substr(at));
    if (length > 0) {
      at += length;
      continue;
    }
    out.append(text.substr(plain, at - plain));
    if (needs_escape) {
      append_escape(out, byte);
    } else {
      out.append("\xEF\xBF\xBD");
    }
    plain = ++at;
  }
  out.append(text.substr(plain));
}

unsigned code_unit(std::string_view json, std::size_t at) {
  unsigned unit = 0;
  const std::string_view digits = json.substr(at, 4);
  std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16);
  return unit;
}

/// Works on the decimal digits, so that no number passes through a double.
void append_number_text(Bytes& out, std::string_view json) {
  const bool negative = json.front() == '-';
  const std::size_t mark = std::min(json.find_first_of("eE"), json.size());
  std::int32_t written_exponent = 0;
  if (mark < json.size()) {
    const char* begin = json.data() + mark + (json[mark + 1] == '+' ? 2 : 1);
    if (std::from_chars(begin, json.data() + json.size(), written_exponent).ec != std::errc{}) {
      out.append(json);
      return;
    }
  }
  std::int64_t exponent = written_exponent;
  std::string digits;
  bool in_fraction = false;
  for (const char byte : json.substr(0, mark)) {
    in_fraction = in_fraction || byte == '.';
    if (!is_digit(byte)) continue;
    if (in_fraction) --exponent;
    if (byte != '0' || !digits.empty()) digits += byte;
  }
  if (digits.empty()) return out.append('0');
  for (; digits.back() == '0'; ++exponent) digits.pop_back();

  constexpr std::int64_t max_zeros = 64;
  const std::int64_t point = static_cast<std::int64_t>(digits.size()) + exponent;
  if (exponent > max_zeros || point < -max_zeros) {
    digits += "e" + std::to_string(exponent);
  } else if (exponent >= 0) {
    digits.append(static_cast<std::size_t>(exponent), '0');
  } else if (point > 0) {
    digits.insert(static_cast<std::size_t>(point), 1, '.');
  } else {
    digits = "0." + std::string(static_cast<std::size_t>(-point), '0') + digits;
  }
  if (negative) out.append('-');
  out.append(digits);
}

/// Drops the white space between a composite value's tokens.
std::string compact(std::string_view json) {
  std::string out;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '"') in_string = !in_string;
    if (json[at] == '\\') out += json[at++];
    if (in_string || static_cast<unsigned char>(json[at]) > ' ') out += json[at];
  }
  return out;
}

}  // namespace

std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  const unsigned lead = byte(0);
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length) return 0;
  const unsigned low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const unsigned high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  if (byte(1) < low || byte(1) > high) return 0;
  for (std::size_t at = 2; at < length; ++at) {
    if (!continues_character(text[at])) return 0;
  }
  return length;
}

bool is_json_number(std::string_view text) {
  const char* at = text.data();
  const char* const end = at + text.size();
  const auto take = [&](char byte) { return at != end && *at == byte && (++at, true); };
  const auto take_digits = [&] {
    const char* const begin = at;
    while (at != end && is_digit(*at)) ++at;
    return at != begin;
  };
  take('-');
  if (!take('0') && !take_digits()) return false;
  if (take('.') && !take_digits()) return false;
  if (take('e') || take('E')) {
    if (!take('+')) take('-');
    if (!take_digits()) return false;
  }
  return at == end;
}

void append_json_string(Bytes& out, std::string_view text) {
  out.append('"');
  append_escaped(out, text);
  out.append('"');
}

std::string json_string(std::string_view text) {
  Bytes out;
  append_json_string(out, text);
  return std::string(out.view());
}

void append_integer(Bytes& out, std::int64_t number) {
  out.commit(write_integer(out.room(max_integer_length), number));
}

void append_double(Bytes& out, double number) {
  if (!std::isfinite(number)) {
    out.append("null");
    return;
  }
  constexpr std::size_t longest = 32;
  char* begin = out.room(longest);
  out.commit(std::to_chars(begin, begin + longest, number).ptr);
}

void append_key_text(Bytes& out, std::string_view json) {
  const char first = json.front();
  if (first == '"') {
    if (json.find('\\') == std::string_view::npos) {
      out.append(json.substr(1, json.size() - 2));
    } else {
      append_escaped(out, unquote(json));
    }
  } else if (first == '{' || first == '[') {
    append_escaped(out, compact(json));
  } else if ((first == '-' || is_digit(first)) && !std::all_of(json.begin(), json.end(), is_digit)) {
    append_number_text(out, json);
  } else {
    out.append(json);
  }
}

std::string key_text(std::string_view json) {
  Bytes out;
  append_key_text(out, json);
  return std::string(out.view());
}

std::string unquote(std::string_view json) {
  constexpr std::string_view named = "bfnrt";
  std::string out;
  for (std::size_t at = 1; at + 1 < json.size(); ++at) {
    if (json[at] != '\\') {
      out += json[at];
    } else if (json[++at] != 'u') {
      const auto index = named.find(json[at]);
      out += index == std::string_view::npos ? json[at] : "\b\f\n\r\t"[index];
    } else {
      unsigned code = code_unit(json, at + 1);
      at += 4;
      if (code >> 10U == 0x36 && at < json.size() && json.substr(at + 1, 2) == "\\u" &&
          code_unit(json, at + 3) >> 10U == 0x37) {
        code = 0x10000 + ((code & 0x3FFU) << 10U | (code_unit(json, at + 3) & 0x3FFU));
        at += 6;
      }
      append_utf8(out, code);
    }
  }
  return out;
}

}  // namespace tidegate
