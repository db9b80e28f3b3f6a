#include "admin/console/response_json.hpp"

#include <algorithm>
#include <span>
#include <type_traits>

#include "base/json.hpp"
#include "base/time_text.hpp"
#include "messages/answers.hpp"

namespace tidegate::console {
namespace {

template <class T>
void add_field(Json& object, std::string_view name, const T& field);

template <class T>
Json to_json(const T& value) {
  if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, bool> || std::is_same_v<T, double>) {
    return value;
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return static_cast<std::int64_t>(value);
  } else if constexpr (std::is_same_v<T, Duration>) {
    return value == forever ? Json() : Json(std::chrono::floor<std::chrono::milliseconds>(value).count());
  } else if constexpr (std::is_same_v<T, std::vector<Detail>>) {
    return Json::object_of(value);
  } else if constexpr (HasFields<T>) {
    Json object = Json::object();
    for_each_field(value, [&](std::string_view name, const auto& field) { add_field(object, name, field); });
    // A page may have 50,000 rows, and a row takes several times more memory as a tree than as text.
    return Json::raw(object.dump());
  } else if constexpr (requires { value.nanos; }) {
    if (value.finite()) return format_time({value.nanos});
    return value == T::max() ? Json("ended") : Json();
  } else if constexpr (requires { value.has_value(); }) {
    return value ? to_json(*value) : Json();
  } else {
    return Json::array(value, [](const auto& item) { return to_json(item); });
  }
}

Json counts_by_name(std::span<const std::string_view> names, const std::vector<std::uint64_t>& counts) {
  Json object = Json::object();
  for (std::size_t index = 0; index < std::min(names.size(), counts.size()); ++index)
    object.add(names[index], to_json(counts[index]));
  return object;
}

/// The field's C++ name and type decide the member's name and form.
template <class T>
void add_field(Json& object, std::string_view name, const T& field) {
  if constexpr (std::is_same_v<T, std::string>) {
    if (constexpr std::string_view suffix = "_json"; name.ends_with(suffix)) {
      object.add(name.substr(0, name.size() - suffix.size()), Json::raw(field));
    } else {
      // An empty key or id is a real value. Any other empty text means that there is none.
      object.add(name, name == "key" || name == "id" ? Json(field) : Json::string_or_null(field));
    }
  } else if constexpr (std::is_same_v<T, std::vector<std::uint64_t>>) {
    if (name == "buckets") object.add("bucket_bounds_ms", to_json(wait_bounds_ms));
    object.add(name, name == "statuses" ? counts_by_name(status_names, field)
                     : name == "waits"  ? counts_by_name(wait_names, field)
                                        : to_json(field));
  } else if constexpr (std::is_same_v<T, Duration> || std::is_same_v<T, std::optional<Duration>>) {
    object.add(std::string(name) + "_ms", to_json(field));
  } else {
    object.add(name, to_json(field));
  }
}

}  // namespace

std::string response_json(const AdminResponse& response, const std::vector<std::string_view>& members) {
  Json object = Json::object();
  for_each_field(response, [&](std::string_view name, const auto& field) {
    if (name == "now" || name == "notes" || std::ranges::count(members, name) > 0)
      add_field(object, name, field);
  });
  return object.dump();
}

}  // namespace tidegate::console
