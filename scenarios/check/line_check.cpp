#include "scenarios/check/line_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

using Kind = Expectation::Kind;

/// `rules.NAME` says whether a decision's `rules` has that name.
constexpr std::string_view rule_prefix = "rules.";

std::optional<EventTime> time_in(std::string_view json) {
  static const TimeReader times({});
  return times.read(scalar_text(json));
}

std::optional<double> number_in(std::string_view json) {
  const std::string_view text = scalar_text(json);
  double number = 0;
  if (!is_json_number(text) || std::from_chars(text.begin(), text.end(), number).ec != std::errc{})
    return std::nullopt;
  return number;
}

template <class Value>
bool compare(const std::optional<Value>& actual, Relation relation, Value expected) {
  return actual ? holds(*actual, relation, expected) : relation == Relation::unequal;
}

}  // namespace

std::string describe_time(EventTime time, ArrivalTime start) {
  if (!time.finite()) return time == EventTime::min() ? "none" : "infinity, since the source has ended";
  return "@" + format_duration(time - EventTime{start.nanos});
}

LineCheck::LineCheck(const Expectation& expectation, FieldReader& fields, ArrivalTime start)
    : expected_(expectation),
      fields_(fields),
      start_(start),
      waited_(fields.want("waited_ms")),
      name_(fields.want("id")) {
  const auto bind = [&](const FieldTest& test) {
    return BoundTest{&test, fields.want(test.path.starts_with(rule_prefix) ? "rules" : test.path)};
  };
  for (const FieldTest& test : expectation.where) where_.push_back(bind(test));
  for (const FieldTest& test : expectation.has) has_.push_back(bind(test));
}

std::string_view LineCheck::value_of(const BoundTest& bound) const {
  const std::string_view json = fields_[bound.field];
  const std::string_view path = bound.test->path;
  if (!path.starts_with(rule_prefix) || json.empty()) return json;
  bool is_listed = false;
  for_each_element(
      json, [&](std::string_view name) { is_listed |= unquote(name) == path.substr(rule_prefix.size()); });
  return is_listed ? "true" : "false";
}

bool LineCheck::passes(const BoundTest& bound, ArrivalTime written) {
  const FieldTest& test = *bound.test;
  const std::string_view json = value_of(bound);
  if (test.time) {
    const auto actual = test.path == FieldTest::written ? EventTime{written.nanos} : time_in(json);
    return compare(actual, test.relation, *test.time);
  }
  if (test.number && test.relation > Relation::unequal)
    return compare(number_in(json), test.relation, *test.number);
  key_.clear();
  if (!json.empty()) append_key_text(key_, json);
  const bool equal = json.empty() || test.is_null ? json.empty() && test.is_null : key_.view() == test.key;
  return equal == (test.relation == Relation::equal);
}

std::string LineCheck::describe(const BoundTest& bound, ArrivalTime written) const {
  const FieldTest& test = *bound.test;
  const std::string_view json = value_of(bound);
  const auto time = test.path == FieldTest::written ? EventTime{written.nanos} : time_in(json);
  if (test.time && time) return fmt::format("{}={}", test.name, describe_time(*time, start_));
  return fmt::format("{}={}", test.name, json.empty() ? "null" : json);
}

void LineCheck::observe(ArrivalTime written) {
  ++seen_;
  for (auto* tests : {&where_, &has_}) {
    for (BoundTest& bound : *tests) bound.has_occurred |= !fields_[bound.field].empty();
  }
  const auto is_passed = [&](const BoundTest& bound) { return passes(bound, written); };
  if (!std::ranges::all_of(where_, is_passed)) return;
  ++selected_;
  if (expected_.kind == Kind::wait) waits_.push_back(number_in(fields_[waited_]).value_or(0));
  if (std::ranges::all_of(has_, is_passed)) {
    ++passed_;
  } else if (first_miss_.empty()) {
    const bool is_named = expected_.kind == Kind::all && !fields_[name_].empty();
    if (is_named) first_miss_ = fmt::format("{}, with", fields_[name_]);
    for (const BoundTest& bound : has_) {
      if (!is_passed(bound)) first_miss_ += (first_miss_.empty() ? "" : " ") + describe(bound, written);
    }
  }
}

/// Reports a field that no line has, since a typo in its name would let "none of them" pass.
std::optional<std::string> LineCheck::find_absent_field() const {
  for (const auto* tests : {&where_, &has_}) {
    for (const BoundTest& bound : *tests) {
      if (seen_ > 0 && !bound.has_occurred && !bound.test->is_null && bound.test->path.starts_with("event."))
        return fmt::format("no line has the field `{}`", bound.test->name);
    }
  }
  return std::nullopt;
}

std::optional<std::string> LineCheck::conclude_wait() {
  const double rank = std::ceil(expected_.percentile * static_cast<double>(waits_.size()) - 1e-9);
  const auto nth = waits_.begin() + static_cast<std::ptrdiff_t>(std::max(rank, 1.0) - 1);
  std::nth_element(waits_.begin(), nth, waits_.end());
  if (holds(*nth, expected_.relation, expected_.figure)) return std::nullopt;
  return format_duration(std::chrono::milliseconds{static_cast<std::int64_t>(*nth)});
}

std::optional<std::string> LineCheck::conclude() {
  if (auto absent = find_absent_field()) return absent;
  const auto selected = static_cast<double>(selected_);
  if (expected_.kind == Kind::count) {
    if (holds(selected, expected_.relation, expected_.figure)) return std::nullopt;
    return std::to_string(selected_);
  }
  if (selected_ == 0) return expected_.kind == Kind::one ? "no such decision" : "no such lines";
  if (expected_.kind == Kind::wait) return conclude_wait();
  if (expected_.kind == Kind::share) {
    const double share = static_cast<double>(passed_) / selected;
    // 7% and 7 of 100 round differently.
    const bool is_equal = std::abs(share - expected_.figure) < 1e-12;
    if (holds(is_equal ? expected_.figure : share, expected_.relation, expected_.figure)) return std::nullopt;
    return fmt::format("{:.4g}% ({} of {})", 100 * share, passed_, selected_);
  }
  if (expected_.kind == Kind::one && selected_ > 1)
    return fmt::format("{} decisions with this id", selected_);
  if (passed_ == selected_) return std::nullopt;
  if (selected_ == 1) return first_miss_;
  return fmt::format("{} of {} do not; the first: {}", selected_ - passed_, selected_, first_miss_);
}

}  // namespace tidegate
