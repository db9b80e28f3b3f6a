#include "formats/loose_json.hpp"

namespace tidegate {
namespace {

constexpr std::string_view line_blanks = " \t\r";

std::size_t broken_object_length(std::string_view text, std::size_t from) {
  for (std::size_t at = from; at + 1 < text.size() && text[at] != '\n'; ++at) {
    if (text[at] == '}' && text[at + 1] == '{') return at + 1;
  }
  return std::string_view::npos;
}

}  // namespace

std::size_t object_length(std::string_view text) {
  if (!text.starts_with('{')) return std::string_view::npos;
  std::size_t depth = 0;
  std::size_t end = 0;  // Of the last token.
  bool in_string = false;
  bool is_escaped = false;
  char previous = ':';
  for (std::size_t at = 0; at < text.size() && text[at] != '\n'; ++at) {
    const char byte = text[at];
    if (in_string) {
      in_string = is_escaped || byte != '"';
      is_escaped = !is_escaped && byte == '\\';
      continue;
    }
    if (byte == ' ' || byte == '\t' || byte == '\r') continue;
    if (previous == '}' && byte == '{') return end;
    // A record that was cut off inside a string makes the names of the next one seem to be outside quotes.
    if (previous == '"' && byte != ':' && byte != ',' && byte != '}' && byte != ']')
      return broken_object_length(text, at);
    previous = byte;
    end = at + 1;
    in_string = byte == '"';
    if (byte == '{') ++depth;
    if (byte == '}' && --depth == 0) return end;
  }
  return std::string_view::npos;
}

std::size_t run_together_length(std::string_view text) {
  const std::size_t length = object_length(text);
  const std::size_t next = text.find_first_not_of(line_blanks, length);
  return next != std::string_view::npos && text[next] == '{' ? length : std::string_view::npos;
}

bool replace_non_finite(std::string_view json, Bytes& out) {
  out.clear();
  std::size_t copied = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char byte = json[at];
    if (byte == '"') in_string = !in_string;
    if (in_string) {
      at += byte == '\\' ? 1 : 0;
      continue;
    }
    const std::size_t word = at + (byte == '-' || byte == '+' ? 1 : 0);
    for (const std::string_view name : {"NaN", "Infinity"}) {
      if (!json.substr(word).starts_with(name)) continue;
      out.append(json.substr(copied, at - copied));
      out.append("null");
      copied = word + name.size();
      at = copied - 1;
    }
  }
  if (copied == 0) return false;
  out.append(json.substr(copied));
  return true;
}

}  // namespace tidegate
