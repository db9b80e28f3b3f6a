#include "plan/iceberg_address.hpp"

#include <algorithm>

namespace tidegate::iceberg {

std::string check_url(const std::string& url) {
  const bool is_web = url.starts_with("http://") || url.starts_with("https://");
  const std::size_t host = url.find("//") + 2;
  if (!is_web || host == url.size() || url[host] == '/')
    return "is not a URL that starts with http:// or https://";
  if (url.find('@') < url.find('/', host)) return "must not hold a user or a password";
  if (url.find_first_of("?# ") != std::string::npos) return "must not hold a query, a fragment or a space";
  return check_header_value(url);
}

std::string check_table_name(const std::string& name) {
  const bool has_levels = name.find('.') != std::string::npos && !name.starts_with('.') &&
                          !name.ends_with('.') && name.find("..") == std::string::npos;
  return has_levels ? "" : "is not of the form NAMESPACE.TABLE";
}

std::string check_header_value(const std::string& value) {
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7f; };
  return std::ranges::any_of(value, is_control) ? "holds a line break or another control character" : "";
}

std::string without_end_slash(std::string url) {
  while (url.ends_with('/')) url.pop_back();
  return url;
}

}  // namespace tidegate::iceberg
