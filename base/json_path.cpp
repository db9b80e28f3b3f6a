#include "base/json_path.hpp"

#include "base/json_members.hpp"
#include "base/json_text.hpp"

namespace tidegate {

std::string_view member_at(std::string_view json, std::string_view path) {
  std::string_view found;
  std::string unescaped;
  for_each_member(json, [&](std::string_view quoted, std::string_view value) {
    std::string_view name = scalar_text(quoted);
    if (name.find('\\') != std::string_view::npos) name = unescaped = unquote(quoted);
    if (!path.starts_with(name)) return;
    if (path.size() == name.size()) {
      found = value;
    } else if (path[name.size()] == '.') {
      if (const std::string_view inner = member_at(value, path.substr(name.size() + 1)); !inner.empty())
        found = inner;
    }
  });
  return found;
}

void for_each_path(std::string_view object,
                   const std::function<void(const std::string&, std::string_view)>& visit,
                   const std::string& prefix) {
  for_each_member(object, [&](std::string_view name, std::string_view value) {
    const std::string path = prefix + unquote(name);
    visit(path, value);
    if (value.starts_with('{')) for_each_path(value, visit, path + '.');
  });
}

}  // namespace tidegate
