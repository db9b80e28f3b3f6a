#include "connectors/iceberg/json_view.hpp"

#include <charconv>

#include "base/json_members.hpp"
#include "base/json_text.hpp"

namespace tidegate::iceberg {

JsonView JsonView::of(const Bytes& document) {
  const std::size_t start = document.view().find('{');
  if (start == std::string_view::npos || FieldReader().read(document.view()) != nullptr) return {};
  return JsonView(document.view().substr(start));
}

JsonView JsonView::operator[](std::string_view name) const {
  JsonView found;
  for_each_member(json_, [&](std::string_view key, std::string_view value) {
    if (scalar_text(key) == name) found = JsonView(value);
  });
  return found;
}

std::vector<JsonView> JsonView::items() const {
  std::vector<JsonView> all;
  for_each_element(json_, [&](std::string_view item) { all.push_back(JsonView(item)); });
  return all;
}

std::string JsonView::text() const {
  return json_.starts_with('"') ? unquote(json_) : std::string();
}

std::optional<std::int64_t> JsonView::integer() const {
  std::int64_t value = 0;
  const char* end = json_.data() + json_.size();
  const auto [stop, error] = std::from_chars(json_.data(), end, value);
  return error == std::errc{} && stop == end ? std::optional(value) : std::nullopt;
}

Properties JsonView::texts() const {
  Properties all;
  for_each_member(json_, [&](std::string_view key, std::string_view value) {
    if (value.starts_with('"')) all[unquote(key)] = unquote(value);
  });
  return all;
}

}  // namespace tidegate::iceberg
