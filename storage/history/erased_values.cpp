#include "storage/history/erased_values.hpp"

#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "storage/aggregate/sortable.hpp"

namespace tidegate {
namespace {

/// The way from the value called `name` to the field. Nothing if the field is not in it.
std::optional<std::string_view> path_within(std::string_view name, std::string_view field) {
  if (name.empty()) return field;
  if (!field.starts_with(name)) return std::nullopt;
  if (field.size() == name.size()) return std::string_view();
  return field[name.size()] == '.' ? std::optional(field.substr(name.size() + 1)) : std::nullopt;
}

}  // namespace

ErasedValues::ErasedValues(const Topology& topology, std::size_t source)
    : erasures_(topology.options.erasures), fields_(erasures_.fields_of(topology.plan, source)) {}

bool ErasedValues::concerns(const std::vector<std::string>& names) const {
  return std::ranges::any_of(names, [&](const std::string& name) {
    return std::ranges::any_of(
        fields_, [&](const std::string& field) { return path_within(name, field).has_value(); });
  });
}

bool ErasedValues::is_in_key(std::string_view key, const std::vector<std::string>& names,
                             EventTime time) const {
  for (const std::string& name : names) {
    const std::string_view part = key.substr(0, key.find(key_separator));
    key.remove_prefix(std::min(key.size(), part.size() + 1));
    if (std::ranges::count(fields_, name) > 0 && erasures_.covers(name, part, time)) return true;
  }
  return false;
}

bool ErasedValues::is_any(std::string_view key_text, EventTime time) const {
  const std::vector<std::string> parts =
      absl::StrSplit(std::string(key_text), absl::ByAnyChar(std::string{key_separator, match_separator}));
  return std::ranges::any_of(fields_, [&](const std::string& field) {
    return std::ranges::any_of(parts,
                               [&](const std::string& part) { return erasures_.covers(field, part, time); });
  });
}

std::optional<std::string> ErasedValues::without(const Value& value, std::string_view name,
                                                 EventTime time) const {
  if (value.is_null() || value.kind == ValueKind::bad || value.kind == ValueKind::unchanged)
    return std::nullopt;
  std::optional<std::string> changed;
  for (const std::string& field : fields_) {
    const std::optional<std::string_view> path = path_within(name, field);
    if (!path) continue;
    Bytes json;
    if (changed) {
      json.append(*changed);
    } else if (value.kind == ValueKind::sortable) {
      append_sortable(json, value.text);
    } else {
      append_json(json, value);
    }
    if (auto next = without_field(json.view(), field, *path, time)) changed = std::move(next);
  }
  return changed;
}

std::optional<std::string> ErasedValues::without_field(std::string_view json, const std::string& field,
                                                       std::string_view path, EventTime time) const {
  if (!json.starts_with('{') && !json.starts_with('[')) {
    const bool is_erased = path.empty() && json != "null" && erasures_.covers(field, key_text(json), time);
    return is_erased ? std::optional<std::string>("null") : std::nullopt;
  }
  std::string out(1, json.front());
  bool has_changed = false;
  const auto add = [&](std::string_view label, std::string_view inner, std::optional<std::string_view> rest) {
    const auto changed = rest ? without_field(inner, field, *rest, time) : std::nullopt;
    has_changed |= changed.has_value();
    out.append(out.size() > 1 ? "," : "").append(label).append(changed ? std::string_view(*changed) : inner);
  };
  for_each_element(json, [&](std::string_view element) { add({}, element, path); });
  for_each_member(json, [&](std::string_view name, std::string_view member) {
    const std::string plain = unquote(name);
    add(std::string(name) + ':', member, plain.empty() ? std::nullopt : path_within(plain, path));
  });
  out.push_back(json.front() == '{' ? '}' : ']');
  return has_changed ? std::optional(std::move(out)) : std::nullopt;
}

std::vector<std::string> with_slice_field(const SourcePlan& source, std::vector<std::string> fields) {
  if (!source.slice.empty()) fields.insert(fields.begin(), source.slice);
  return fields;
}

}  // namespace tidegate
