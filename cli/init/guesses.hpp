#pragma once

#include <string>
#include <vector>

#include "cli/init/sample.hpp"

// What samples suggest about a pipeline. Where they do not tell, a UsageError names the flag that does.
namespace tidegate {

/// What the user has said.
struct InitHints {
  std::vector<std::string> times;
  std::vector<std::string> keys;  ///< Each `FIELD`, or `FEATURE_FIELD=TRIGGER_FIELD`.
  std::string time_format;
};

struct TimeGuess {
  std::string field;  ///< Empty for a change's commit time.
  TimeRules rules;
  Duration disorder{0};  ///< The furthest that a record is behind an earlier one.
  std::size_t out_of_order = 0;
  EventTime newest;
  std::vector<std::string> others;  ///< Fields that also hold times.
};

struct KeyGuess {
  std::string in_feature;
  std::string in_trigger;
  std::size_t found = 0;  ///< How many of the trigger's different values the feature has.
  std::size_t sought = 0;
};

TimeGuess guess_time(const Sample& sample, const InitHints& hints);
/// Empty if no field names each record.
std::string guess_id(const Sample& triggers, const TimeGuess& time);
KeyGuess guess_key(const Sample& triggers, const TimeGuess& trigger_time, const Sample& rows,
                   const TimeGuess& row_time, const InitHints& hints);

}  // namespace tidegate
