#include <algorithm>

#include "base/json_members.hpp"
#include "base/json_path.hpp"
#include "plan/expression/functions.hpp"

namespace tidegate::sql {
namespace {

/// The elements of the first argument that are not null.
std::vector<Scalar> elements_of(Call& call) {
  std::vector<Scalar> elements;
  for_each_element(call[0].text, [&](std::string_view json) {
    if (json != "null") elements.push_back(call.converter.read(Value::of_json(json)));
  });
  return elements;
}

Scalar member_of_each(Call& call) {
  if (call[1].text.empty()) return call[0];
  std::string list = "[";
  for_each_element(call[0].text, [&](std::string_view element) {
    if (!element.starts_with('{') && element != "null") call.refuse(0, "is not a list of objects");
    const std::string_view member = member_at(element, call[1].text);
    list.append(list.size() > 1 ? "," : "").append(member.empty() ? "null" : member);
  });
  return {.text = call.converter.keep(list + ']'), .type = Type::list};
}

template <int Sign>
Scalar extreme_element(Call& call) {
  const std::optional<Scalar> found = find_extreme(elements_of(call), Sign, call);
  const bool is_scalar = found && found->type != Type::list && found->type != Type::other;
  return is_scalar ? *found : call.refuse(0, "has elements that cannot be compared");
}

template <bool Average>
Scalar sum_elements(Call& call) {
  const std::vector<Scalar> elements = elements_of(call);
  if (elements.empty()) return {};
  Scalar sum = Scalar::of_integer(0);
  for (const Scalar& element : elements) {
    const Scalar number = call.converter.convert(element, Type::number);
    if (number.is_null()) return call.refuse(0, "is not a list of numbers");
    sum = add(sum, number);
    if (sum.is_null()) return {};
  }
  return Average ? Scalar::of_real(sum.to_double() / static_cast<double>(elements.size())) : sum;
}

}  // namespace

Scalar list_contains(Call& call) {
  return Scalar::of_boolean(std::ranges::any_of(elements_of(call), [&](const Scalar& element) {
    return compare(element, call[1], Comparison::equality, call.converter) == 0;
  }));
}

Scalar list_length(const Scalar& list) {
  WideInteger count = 0;
  for_each_element(list.text, [&](std::string_view) { ++count; });
  return Scalar::of_integer(count);
}

Functions list_functions() {
  using enum Type;
  return {
      {"[]", {list, text}, list, member_of_each},
      {"list_contains", {list, any}, boolean, list_contains},
      {"list_min", {list}, any, extreme_element<-1>},
      {"list_max", {list}, any, extreme_element<1>},
      {"list_sum", {list}, number, sum_elements<false>},
      {"list_avg", {list}, number, sum_elements<true>},
  };
}

}  // namespace tidegate::sql
