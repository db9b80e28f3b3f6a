#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time_text.hpp"

namespace tidegate::diff {

/// How far apart two numbers may be: `absolute`, plus `relative` times the greater of them.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

/// Says whether two values mean the same. Values are valid JSON, and the empty text is null.
class ValueMatcher {
 public:
  /// Without a tolerance, only the rounding errors of floating point are allowed. With `their_times`, the
  /// second value is another engine's, which may spell it in its own way.
  ValueMatcher(std::optional<Tolerance> tolerance, const std::optional<TimeRules>& their_times);

  bool same(std::string_view ours, std::string_view theirs) const;

 private:
  bool same_numbers(std::string_view ours, std::string_view theirs) const;
  bool same_lists(const std::vector<std::string>& ours, const std::vector<std::string>& theirs) const;
  bool same_objects(std::string_view ours, std::string_view theirs) const;
  bool same_but_for_spelling(std::string_view ours, std::string_view theirs) const;
  bool same_times(const std::string& ours, const std::string& theirs) const;

  std::optional<Tolerance> tolerance_;
  TimeReader our_times_{TimeRules{}};
  std::optional<TimeReader> their_times_;
};

/// The elements, as JSON, of a list, or of text that spells one: `["a","b"]`, `['a', 'b']`, `{a,b}` or `a;b`.
std::vector<std::string> list_elements(std::string_view json);

/// A string's characters, or the JSON text of any other value.
std::string plain_text(std::string_view json);

}  // namespace tidegate::diff
