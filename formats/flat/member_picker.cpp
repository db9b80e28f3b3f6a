#include "formats/flat/member_picker.hpp"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/log.hpp"
#include "base/terminal_text.hpp"

namespace tidegate {
namespace {

void warn_of_member(const std::string& owner, const std::string& name) {
  constexpr std::size_t most_warnings = 100;
  static std::mutex mutex;
  static std::set<std::pair<std::string, std::string>> warned;
  const std::scoped_lock lock(mutex);
  if (warned.size() == most_warnings || !warned.emplace(owner, name).second) return;
  log_warning(
      "{} has the field `{:.200}`, which the flat output has no column for; add it to the source's `types`",
      owner, printable(name));
}

}  // namespace

std::size_t MemberPicker::want(std::string_view name) {
  names_.push_back(name);
  values_.emplace_back();
  return names_.size() - 1;
}

void MemberPicker::read(std::string_view json) {
  std::ranges::fill(values_, std::string_view());
  std::size_t next = 0;
  for_each_member(json, [&](std::string_view quoted, std::string_view value) {
    if (next >= names_.size() || names_[next] != scalar_text(quoted)) {
      const std::string name = unquote(quoted);
      next = static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
      if (next == names_.size() && value != "null" && !name.starts_with('$')) warn_of_member(owner_, name);
      if (next == names_.size()) return;
    }
    values_[++next] = value;
  });
}

void MemberPicker::read_and_learn(std::string_view json) {
  read(json);
  // Objects of many layouts must not each pay for learning theirs.
  constexpr std::size_t reads_between = 64;
  if (reads_since_learning_++ % reads_between != 0) return;
  std::vector<RecordLayout::Scalar> scalars;
  bool is_usual = true;
  for_each_member(json, [&](std::string_view /*name*/, std::string_view value) {
    const std::size_t field = scalars.size() + 1;
    is_usual &= field < values_.size() && values_[field].data() == value.data() && value.front() != '{' &&
                value.front() != '[';
    scalars.push_back({value, field});
  });
  if (is_usual && scalars.size() == names_.size()) layout_.emplace(json, scalars);
}

}  // namespace tidegate
