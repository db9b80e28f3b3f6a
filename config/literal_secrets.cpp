#include "config/literal_secrets.hpp"

#include <algorithm>
#include <array>

#include "config/setting.hpp"

namespace tidegate {
namespace {

/// The whole value of a setting with such a name, or else the password in a URL.
std::string_view secret_in(const Setting& setting) {
  constexpr std::array<std::string_view, 8> endings{
      "password",   "secret",  "secret_access_key",  "token",
      "credential", "key.pem", "oauthbearer.config", "jaas.config"};
  const std::string_view text = setting.text;
  if (std::ranges::any_of(endings, [&](std::string_view ending) { return setting.name.ends_with(ending); }))
    return text;
  const std::size_t scheme = text.find("://");
  const std::size_t colon = scheme == std::string_view::npos ? scheme : text.find(':', scheme + 1);
  const std::size_t end = text.rfind('@');
  return end != std::string_view::npos && colon < end ? text.substr(colon + 1, end - colon - 1)
                                                      : std::string_view();
}

std::string find_secret_below(const Setting& setting, std::string_view text) {
  // The names in these are those of the user's fields.
  constexpr std::array<std::string_view, 6> of_fields{"triggers", "where",      "fields",
                                                      "types",    "aggregates", "slices"};
  if (std::ranges::count(of_fields, setting.name) > 0) return {};
  const std::string_view secret = secret_in(setting);
  // One with escapes is not in the text as it is, but a variable's name would be.
  const bool has_variables = text.find("${") != std::string_view::npos;
  if (!secret.empty() && (!has_variables || text.find(secret.substr(0, secret.find_first_of("\n\"\\"))) !=
                                                std::string_view::npos))
    return setting.name;
  for (const Setting& item : setting.items) {
    if (std::string name = find_secret_below(item, text); !name.empty()) return name;
  }
  return {};
}

}  // namespace

std::string find_literal_secret(std::string_view text, const std::string& file) {
  return find_secret_below(parse_settings(text, file), text);
}

}  // namespace tidegate
