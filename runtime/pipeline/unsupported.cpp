#include <fmt/core.h>

#include <array>

#include "runtime/pipeline/sections.hpp"

namespace tidegate {
namespace {

struct Unsupported {
  std::string_view path;   ///< `*` stands for any name.
  std::string_view value;  ///< Empty: any.
  std::string_view what;
  std::string_view instead;
};

constexpr std::array<Unsupported, 1> unsupported = {{
    {"outputs.corrections", "", "the `corrections` output",
     "the `late` output lists the records that came late"},
}};

void refuse_matches(const Setting& table, std::string_view path, const Unsupported& rule,
                    FileFaults& faults) {
  if (table.kind != Setting::Kind::table) return;
  const std::string_view name = path.substr(0, path.find('.'));
  for (const Setting& item : table.items) {
    if (name != "*" && name != item.name) continue;
    if (name.size() < path.size()) {
      refuse_matches(item, path.substr(name.size() + 1), rule, faults);
    } else if (rule.value.empty() || rule.value == item.text) {
      faults.add(item.name_place, fmt::format("{} is not supported by this version", rule.what),
                 rule.instead);
    }
  }
}

}  // namespace

void refuse_unsupported(const Setting& root, FileFaults& faults) {
  for (const Unsupported& rule : unsupported) refuse_matches(root, rule.path, rule, faults);
}

}  // namespace tidegate
