#pragma once

#include <string_view>
#include <tuple>

/// Lists a plain struct's members once, so that generic code can pack and print them.
#define TIDEGATE_FIELDS(...)                                    \
  static constexpr std::string_view field_names = #__VA_ARGS__; \
  auto fields() {                                               \
    return std::tie(__VA_ARGS__);                               \
  }                                                             \
  auto fields() const {                                         \
    return std::tie(__VA_ARGS__);                               \
  }

namespace tidegate {

/// Lists the members that a stored struct has gained since a release. They are packed ahead of the others,
/// behind a mark that no earlier data has there. If its first member has such a list too, both are of one
/// release.
#define TIDEGATE_ADDED_FIELDS(...) \
  auto added_fields() {            \
    return std::tie(__VA_ARGS__);  \
  }                                \
  auto added_fields() const {      \
    return std::tie(__VA_ARGS__);  \
  }

template <class T>
concept HasFields = requires { T::field_names; };

/// Calls `visit(name, member)` for each member, in order.
template <class Struct, class Visit>
void for_each_field(Struct& value, Visit visit) {
  std::string_view names = Struct::field_names;
  const auto next_name = [&] {
    names.remove_prefix(names.find_first_not_of(", "));
    const std::string_view name = names.substr(0, names.find(','));
    names.remove_prefix(name.size());
    return name;
  };
  std::apply([&](auto&... members) { (visit(next_name(), members), ...); }, value.fields());
}

}  // namespace tidegate
