#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

// How a transcript words the lines of tidegate's outputs. Only the documented JSON fields are used.
namespace tidegate::testing {

struct OutputLine {
  std::string output;  ///< `decisions`, `diverted`, `late` or `rejects`.
  std::string json;
};

/// The distance from 1970, such as `1m30s`, or `none` and `ended` for the infinities.
std::string describe_time(EventTime time);

/// One member of a decision's `features`, such as `found {"score":1} as of 5s (complete)`.
std::string describe_answer(std::string_view json);

/// Late records, then rejects, then decisions, each sorted by name, partition and position. The order in
/// which they were written is left out, because it depends on the order in which the actors ran.
std::string describe_lines(const std::vector<OutputLine>& lines);

}  // namespace tidegate::testing
