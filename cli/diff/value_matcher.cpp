#include "cli/diff/value_matcher.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <map>

#include "base/json.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/trim.hpp"

namespace tidegate::diff {
namespace {

bool is_null_json(std::string_view json) {
  return json.empty() || json == "null";
}

std::string lower_word(std::string_view text) {
  return absl::AsciiStrToLower(std::string(trimmed(text, " ")));
}

/// What is not finite counts too, since tidegate gives null for it.
bool spells_null(std::string_view text) {
  static constexpr std::array<std::string_view, 14> words{"",    "null", "none",     "nil",      "\\n",
                                                          "na",  "n/a",  "<na>",     "nan",      "nat",
                                                          "inf", "-inf", "infinity", "-infinity"};
  return std::ranges::find(words, lower_word(text)) != words.end();
}

std::optional<bool> spelled_boolean(std::string_view text) {
  const std::string word = is_json_number(text) ? key_text(text) : lower_word(text);
  if (word == "true" || word == "t" || word == "yes" || word == "y" || word == "1") return true;
  if (word == "false" || word == "f" || word == "no" || word == "n" || word == "0") return false;
  return std::nullopt;
}

/// Whether a number is a count or an id, in which every digit matters, and not a rounded double.
bool is_exact_integer(std::string_view number, long double value) {
  return number.find_first_of(".eE") == std::string_view::npos ||
         (std::abs(value) < 0x1p53L && value == std::trunc(value));
}

/// The JSON that a text holds, if that starts with `bracket`.
std::optional<std::string> json_within(const std::string& text, char bracket) {
  const auto parsed = text.starts_with(bracket) ? Json::parse(text) : std::nullopt;
  return parsed ? std::optional(parsed->dump()) : std::nullopt;
}

}  // namespace

std::string plain_text(std::string_view json) {
  return json.starts_with('"') ? unquote(json) : std::string(json);
}

std::vector<std::string> list_elements(std::string_view json) {
  std::vector<std::string> elements;
  if (is_null_json(json)) return elements;
  if (json.starts_with('[')) {
    for_each_element(json, [&](std::string_view element) { elements.emplace_back(element); });
    return elements;
  }
  const std::string text = plain_text(json);
  if (const auto list = json_within(text, '[')) return list_elements(*list);
  if (spells_null(text)) return elements;
  for (std::string_view rest = trimmed(text, "[]{} "); !rest.empty();) {
    const std::size_t end = std::min(rest.find_first_of(",;|"), rest.size());
    elements.push_back(json_string(trimmed(rest.substr(0, end), " '\"")));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return elements;
}

ValueMatcher::ValueMatcher(std::optional<Tolerance> tolerance, const std::optional<TimeRules>& their_times)
    : tolerance_(tolerance) {
  if (their_times) their_times_.emplace(*their_times);
}

bool ValueMatcher::same(std::string_view ours, std::string_view theirs) const {
  if (ours == theirs || (is_null_json(ours) && is_null_json(theirs))) return true;
  const auto both_start = [&](char first) { return ours.starts_with(first) && theirs.starts_with(first); };
  if (is_json_number(ours) && is_json_number(theirs)) return same_numbers(ours, theirs);
  if (both_start('[')) return same_lists(list_elements(ours), list_elements(theirs));
  if (both_start('{')) return same_objects(ours, theirs);
  if (both_start('"') && unquote(ours) == unquote(theirs)) return true;
  return their_times_ && same_but_for_spelling(ours, theirs);
}

bool ValueMatcher::same_numbers(std::string_view ours, std::string_view theirs) const {
  if (key_text(ours) == key_text(theirs)) return true;
  const long double left = std::strtold(std::string(ours).c_str(), nullptr);
  const long double right = std::strtold(std::string(theirs).c_str(), nullptr);
  if (!std::isfinite(left) || !std::isfinite(right)) return false;
  const long double gap = std::abs(left - right);
  const long double size = std::max(std::abs(left), std::abs(right));
  const long double allowed = tolerance_ ? tolerance_->absolute + tolerance_->relative * size : 0;
  // Integers whose digits differ are at least 1 apart, even where they are too long to subtract exactly.
  if (is_exact_integer(ours, left) && is_exact_integer(theirs, right)) return std::max(gap, 1.0L) <= allowed;
  if (!tolerance_) return gap <= 1e-12L + 1e-9L * size;
  // In binary, 0.07 and 0.06 are a little more than 0.01 apart.
  return allowed > 0 && gap <= allowed + 1e-15L * size;
}

bool ValueMatcher::same_lists(const std::vector<std::string>& ours,
                              const std::vector<std::string>& theirs) const {
  return std::ranges::equal(
      ours, theirs, [this](const std::string& left, const std::string& right) { return same(left, right); });
}

bool ValueMatcher::same_objects(std::string_view ours, std::string_view theirs) const {
  std::map<std::string, std::array<std::string_view, 2>> members;
  for_each_member(ours,
                  [&](std::string_view name, std::string_view its) { members[unquote(name)][0] = its; });
  for_each_member(theirs,
                  [&](std::string_view name, std::string_view its) { members[unquote(name)][1] = its; });
  return std::ranges::all_of(members,
                             [this](const auto& member) { return same(member.second[0], member.second[1]); });
}

bool ValueMatcher::same_but_for_spelling(std::string_view ours, std::string_view theirs) const {
  const std::string our_text = plain_text(ours);
  const std::string their_text = plain_text(theirs);
  if (is_null_json(ours)) return spells_null(their_text);
  if (ours.starts_with('[')) return same_lists(list_elements(ours), list_elements(theirs));
  // A CSV file cannot tell the empty text from null.
  if (is_null_json(theirs)) return our_text.empty();
  if (ours.starts_with('{')) {
    const auto object = json_within(their_text, '{');
    return object && same_objects(ours, *object);
  }
  if (ours == "true" || ours == "false" || theirs == "true" || theirs == "false")
    return spelled_boolean(our_text) == spelled_boolean(their_text);
  const std::string_view their_number = trimmed(their_text, " ");
  if (is_json_number(our_text) && is_json_number(their_number)) return same_numbers(our_text, their_number);
  return same_times(our_text, their_text);
}

bool ValueMatcher::same_times(const std::string& ours, const std::string& theirs) const {
  const auto time = our_times_.read(ours);
  if (!time || !their_times_) return false;
  // A local time in an hour that the clocks repeat may mean either.
  return time == their_times_->read(theirs) ||
         time == their_times_->read(theirs, TimeReader::Repeated::later);
}

}  // namespace tidegate::diff
