#pragma once

#include <string>
#include <vector>

#include "cli/init/sample.hpp"

// Guesses a pipeline's time, id and key fields from samples. Where the samples leave a choice open, a
// UsageError names the flag that settles it.
namespace tidegate {

/// The flags of `tidegate init` that override guesses.
struct InitHints {
  std::vector<std::string> times;
  std::vector<std::string> keys;  ///< Each `FIELD`, or `FEATURE_FIELD=TRIGGER_FIELD`.
  std::string time_format;
};

struct TimeGuess {
  std::string field;  ///< Empty to use the commit time of a Debezium change, or Kafka's timestamp.
  TimeRules rules;
  Duration disorder{0};  ///< The furthest that a record is behind an earlier one.
  std::size_t out_of_order = 0;
  EventTime newest;
  std::vector<std::string> others;  ///< Fields that also hold times.
};

struct KeyGuess {
  std::string in_feature;
  std::string in_trigger;
  std::size_t found = 0;  ///< How many of the triggers' `sought` distinct values the feature has.
  std::size_t sought = 0;
};

TimeGuess guess_time(const Sample& sample, const InitHints& hints);
/// The field that identifies a trigger. Empty if no field that is named like an id is unique.
std::string guess_id(const Sample& triggers, const TimeGuess& time);
KeyGuess guess_key(const Sample& triggers, const TimeGuess& trigger_time, const Sample& rows,
                   const TimeGuess& row_time, const InitHints& hints);

}  // namespace tidegate
