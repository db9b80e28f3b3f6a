#include "base/member_scanner.hpp"

#include "base/json_members.hpp"

namespace tidegate {

bool MemberScanner::learn(std::string_view object) {
  constexpr std::size_t misses_for_each = 64;
  if (misses_++ % misses_for_each != 0) return false;
  std::vector<RecordLayout::Scalar> scalars;
  bool is_flat = true;
  for_each_member(object, [&](std::string_view /*name*/, std::string_view value) {
    is_flat &= !value.starts_with('{') && !value.starts_with('[');
    scalars.push_back({value, scalars.size() + 1});
  });
  if (!is_flat) return false;
  layout_.emplace(object, scalars);
  values_.resize(scalars.size() + 1);
  return true;
}

}  // namespace tidegate
