#include <re2/re2.h>

#include <array>
#include <memory>

#include "plan/expression/functions.hpp"

// RE2 takes time in proportion to the text, whatever the pattern, so `like` goes through it too.
namespace tidegate::sql {
namespace {

using Pattern = std::shared_ptr<const RE2>;

constexpr int max_group = 9;

std::any compile_pattern(Call& call, const std::string& pattern) {
  RE2::Options options;
  options.set_log_errors(false);
  const Pattern compiled = std::make_shared<const RE2>(pattern, options);
  if (!compiled->ok()) call.refuse(1, "is not a valid pattern: " + compiled->error());
  return compiled;
}

std::any prepare_regexp(Call& call) {
  if (call.size() > 2 && (call[2].integer < 0 || call[2].integer > max_group))
    call.refuse(2, "is not a group from 0 to 9");
  return compile_pattern(call, std::string(call[1].text));
}

std::any prepare_like(Call& call) {
  std::string pattern = "(?s)^";
  for (const char byte : call[1].text)
    pattern += byte == '%' ? ".*" : byte == '_' ? "." : RE2::QuoteMeta({&byte, 1});
  return compile_pattern(call, pattern + '$');
}

bool search_pattern(const Call& call, re2::StringPiece* groups, int count) {
  const std::string_view text = call[0].text;
  return std::any_cast<const Pattern&>(*call.prepared)
      ->Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, groups, count);
}

Scalar matches_pattern(Call& call) {
  return Scalar::of_boolean(search_pattern(call, nullptr, 0));
}

Scalar extract_group(Call& call) {
  const std::size_t group = call.size() > 2 ? static_cast<std::size_t>(call[2].integer) : 0;
  std::array<re2::StringPiece, max_group + 1> groups;
  if (!search_pattern(call, groups.data(), static_cast<int>(group) + 1)) return Scalar::of_text("");
  return Scalar::of_text({groups[group].data(), groups[group].size()});
}

}  // namespace

Functions pattern_functions() {
  using enum Type;
  return {
      {"like", {text, text}, boolean, matches_pattern, 0, 0, prepare_like},
      {"regexp_matches", {text, text}, boolean, matches_pattern, 0, 0, prepare_regexp},
      {"regexp_extract", {text, text, integer}, text, extract_group, 0, 1, prepare_regexp},
  };
}

}  // namespace tidegate::sql
