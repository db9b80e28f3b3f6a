#include "formats/debezium_keys.hpp"

#include <algorithm>

#include "base/json_text.hpp"
#include "plan/computed_fields.hpp"

namespace tidegate::debezium {

KeyChange::KeyChange(const SourcePlan& source) {
  const std::vector<std::string> slice = own_fields_of(source, {source.slice});
  slice_ = want(slice.empty() ? "" : slice.front());
  const std::vector<std::string> key = own_fields_of(source, source.primary_key);
  for (const std::string& path : key) key_.push_back(want(path).id);
  for (const std::string& path : own_fields_of(source, {source.time, source.revision, source.arrival})) {
    if (std::ranges::find(key, path) == key.end()) stamps_.push_back(want(path));
  }
}

KeyChange::Field KeyChange::want(const std::string& path) {
  before_.want(path);
  return {after_.want(path), std::string(",").append(json_string(path)).append(":")};
}

bool KeyChange::read_key(FieldReader& fields, std::string_view row) const {
  return fields.read(row) == nullptr &&
         std::ranges::none_of(key_, [&](FieldId part) { return fields[part].empty(); });
}

bool KeyChange::has_key(std::string_view row) {
  return read_key(after_, row);
}

std::string KeyChange::old_row(std::string_view before, std::string_view after) {
  if (!read_key(before_, before) || !read_key(after_, after)) return {};
  const auto differs = [&](FieldId part) {
    return before_[part] != after_[part] && key_text(before_[part]) != key_text(after_[part]);
  };
  // Without a slice the update is rejected, and must not take the old row with it.
  if (slice_.id != FieldId::none && after_[slice_.id].empty()) return {};
  // A `before` with only key columns has null or empty text in the others.
  const bool knows_slice = !before_[slice_.id].empty() && before_[slice_.id] != R"("")";
  if (std::ranges::none_of(key_, differs) && !(knows_slice && differs(slice_.id))) return {};

  // Of two members with one name, a FieldReader gives the later.
  std::string row(before.substr(0, before.size() - 1));
  const auto take_from_after = [&](const Field& field) {
    row.append(field.label).append(after_[field.id].empty() ? "null" : after_[field.id]);
  };
  std::ranges::for_each(stamps_, take_from_after);
  if (slice_.id != FieldId::none && !knows_slice) take_from_after(slice_);
  return row.append("}");
}

}  // namespace tidegate::debezium
