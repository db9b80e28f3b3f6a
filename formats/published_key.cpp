#include "formats/published_key.hpp"

#include "base/field_reader.hpp"
#include "base/json_members.hpp"
#include "base/keys.hpp"

namespace tidegate {

void append_published_key(Bytes& out, std::string_view key) {
  const bool composite = key.find(key_separator) != std::string_view::npos;
  out.append(composite ? "[\"" : "\"");
  for (const char byte : key) {
    if (byte == key_separator) {
      out.append(R"(",")");
    } else {
      out.append(byte);
    }
  }
  out.append(composite ? "\"]" : "\"");
}

std::string key_of_published(std::string_view json) {
  if (json.front() != '[') return std::string(scalar_text(json));
  std::string key;
  for_each_element(json, [&](std::string_view part) { key.append(scalar_text(part)) += key_separator; });
  if (!key.empty()) key.pop_back();
  return key;
}

}  // namespace tidegate
