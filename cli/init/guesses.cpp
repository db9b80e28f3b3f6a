#include "cli/init/guesses.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <tuple>

#include "base/did_you_mean.hpp"
#include "base/failure.hpp"
#include "base/field_reader.hpp"
#include "base/time_formats.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

using Field = Sample::Field;

bool has_any(const std::string& name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return name.find(part) != std::string::npos; });
}

bool is_named_like_id(const Field& field) {
  const std::string name = normalized_word(field.name);
  return name.ends_with("id") || name.ends_with("key") || name.ends_with("number");
}

/// Ranks a field by how much its name suggests an event time, from 0 (not at all) to 4.
int rank_as_time(const Field& field) {
  const std::string name = normalized_word(field.name);
  if (has_any(name, {"arriv", "ingest", "receiv", "load", "seen", "birth", "expir"})) return 1;
  if (name == "t" || name == "ts" || name == "time" || name == "timestamp" || name.starts_with("event"))
    return 4;
  if (has_any(name, {"updat", "chang", "modif"})) return 3;
  return has_any(name, {"time", "date"}) || name.ends_with("at") || name.ends_with("ts") ? 2 : 0;
}

/// Four fifths are enough, so that a few bad records do not change the guess.
bool is_most(std::size_t some, std::size_t all) {
  return 10 * some >= 8 * all;
}

std::size_t count_times(const Field& field, const TimeRules& rules) {
  const TimeReader reader(rules);
  return static_cast<std::size_t>(std::ranges::count_if(
      field.values, [&](const std::string& value) { return reader.read(scalar_text(value)).has_value(); }));
}

/// The time rules that read the most of the field's values. There are none if it holds no times, and two if
/// the order of day and month is ambiguous.
std::vector<TimeRules> rules_for(const Sample& sample, const Field& field, const InitHints& hints,
                                 bool is_hinted) {
  if (field.values.empty()) return {};
  std::vector<TimeRules> candidates{{}};
  if (!hints.time_format.empty()) {
    candidates.push_back({.format = hints.time_format});
  } else {
    for (std::string& format : ambiguous_date_formats(scalar_text(field.values.front())))
      candidates.push_back({.format = std::move(format)});
  }
  if (is_hinted || rank_as_time(field) == 4) candidates.push_back({.unit = std::chrono::seconds{1}});
  std::vector<TimeRules> best;
  std::size_t most = 0;
  for (TimeRules& rules : candidates) {
    const std::size_t count = count_times(field, rules);
    if (count < most || !is_most(count, sample.records)) continue;
    if (count > std::exchange(most, count)) best.clear();
    if (best.empty() || (!rules.format.empty() && !best.front().format.empty()))
      best.push_back(std::move(rules));
  }
  return best;
}

void measure(const Field& field, TimeGuess& guess) {
  const TimeReader reader(guess.rules);
  EventTime newest;  // In the value's partition.
  for (std::size_t index = 0; index < field.values.size(); ++index) {
    if (std::ranges::binary_search(field.partition_starts, index)) newest = {};
    const std::optional<EventTime> time = reader.read(scalar_text(field.values[index]));
    if (!time) continue;
    guess.newest = std::max(guess.newest, *time);
    newest = std::max(newest, *time);
    guess.disorder = std::max(guess.disorder, newest - *time);
    guess.out_of_order += *time < newest ? 1 : 0;
  }
}

std::string list_fields(const Sample& sample) {
  std::vector<std::string_view> names(sample.fields.size());
  std::ranges::transform(sample.fields, names.begin(),
                         [](const Field& field) -> std::string_view { return field.name; });
  return fmt::format("{}", fmt::join(names, ", "));
}

bool may_be_key(const Field& field, const TimeGuess& time) {
  return field.name != time.field && std::ranges::find(time.others, field.name) == time.others.end() &&
         !field.has_fractions();
}

KeyGuess compare(const Field& in_feature, const Field& in_trigger) {
  const auto found = std::ranges::count_if(
      in_trigger.keys, [&](const std::string& key) { return in_feature.keys.contains(key); });
  return {in_feature.name, in_trigger.name, static_cast<std::size_t>(found), in_trigger.keys.size()};
}

}  // namespace

TimeGuess guess_time(const Sample& sample, const InitHints& hints) {
  const auto is_hinted = [&](const Field& field) {
    return std::ranges::find(hints.times, field.name) != hints.times.end();
  };
  const bool has_hint = std::ranges::any_of(sample.fields, is_hinted);
  if (sample.is_debezium && !has_hint) return {};
  std::vector<std::pair<const Field*, std::vector<TimeRules>>> found;
  for (const Field& field : sample.fields) {
    // Many ids and phone numbers would pass for seconds since the epoch.
    const bool only_counts = field.is_whole_numbers() && rank_as_time(field) == 0 && is_named_like_id(field);
    if (has_hint ? !is_hinted(field) : only_counts) continue;
    if (auto rules = rules_for(sample, field, hints, has_hint); !rules.empty())
      found.emplace_back(&field, std::move(rules));
  }
  if (found.empty() && !sample.topic.empty() && !has_hint) return {};
  if (found.empty()) {
    throw UsageError(
        fmt::format("{}: no field holds a time that can be read. Name it with --time, and its form with "
                    "--time-format. The fields are: {}",
                    sample.path, list_fields(sample)));
  }
  const auto& [field, rules] = *std::ranges::max_element(found, {}, [](const auto& one) {
    return std::pair(rank_as_time(*one.first), !one.first->is_whole_numbers());
  });
  if (rules.size() > 1) {
    throw UsageError(
        fmt::format("{}: `{}` is {}, and no record shows whether the day or the month comes first. Pass "
                    "--time-format '{}' or --time-format '{}'",
                    sample.path, field->name, field->values.front(), rules[0].format, rules[1].format));
  }
  TimeGuess guess{field->name, rules.front()};
  for (const auto& other : found) {
    if (other.first != field) guess.others.push_back(other.first->name);
  }
  measure(*field, guess);
  return guess;
}

std::string guess_id(const Sample& triggers, const TimeGuess& time) {
  const auto names_each = [&](const Field& field) {
    return is_named_like_id(field) && may_be_key(field, time) && field.keys.size() == triggers.records;
  };
  if (const Field* plain = triggers.find("id"); plain != nullptr && names_each(*plain)) return plain->name;
  const auto found = std::ranges::find_if(triggers.fields, names_each);
  return found == triggers.fields.end() ? "" : found->name;
}

KeyGuess guess_key(const Sample& triggers, const TimeGuess& trigger_time, const Sample& rows,
                   const TimeGuess& row_time, const InitHints& hints) {
  for (const std::string& hint : hints.keys) {
    const std::size_t equals = hint.find('=');
    const Field* in_feature = rows.find(hint.substr(0, equals));
    const Field* in_trigger = triggers.find(hint.substr(equals + 1));
    if (in_feature != nullptr && in_trigger != nullptr) return compare(*in_feature, *in_trigger);
  }
  std::optional<KeyGuess> best;
  std::tuple<int, std::size_t> best_score;
  for (const Field& in_feature : rows.fields) {
    if (!may_be_key(in_feature, row_time)) continue;
    for (const Field& in_trigger : triggers.fields) {
      if (!may_be_key(in_trigger, trigger_time)) continue;
      const KeyGuess pair = compare(in_feature, in_trigger);
      // Small numbers overlap by chance, and each file's `id` is its own.
      const bool same_name = normalized_word(in_feature.name) == normalized_word(in_trigger.name) &&
                             normalized_word(in_trigger.name) != "id";
      const bool like_ids = is_named_like_id(in_feature) && is_named_like_id(in_trigger) &&
                            normalized_word(in_trigger.name) != "id";
      const int by_values = pair.found == 0 ? 0 : in_trigger.is_whole_numbers() ? 1 : 3;
      const std::tuple score(by_values + (same_name ? 2 : 0) + (like_ids ? 2 : 0), pair.found);
      if (std::get<0>(score) < 3 || (best && score <= best_score)) continue;
      best = pair;
      best_score = score;
    }
  }
  if (best) return *best;
  throw UsageError(
      fmt::format("{}: no field seems to name what {} refers to. Pass --key FEATURE_FIELD=TRIGGER_FIELD.\n  "
                  "Its fields: {}\n  The triggers' fields: {}",
                  rows.path, triggers.path, list_fields(rows), list_fields(triggers)));
}

}  // namespace tidegate
