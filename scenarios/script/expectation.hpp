#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scenarios/script/inputs.hpp"

namespace tidegate {

enum class Relation : std::uint8_t { equal, unequal, less, at_most, greater, at_least };

template <class Value>
bool holds(const Value& left, Relation relation, const Value& right) {
  switch (relation) {
    case Relation::equal:
      return left == right;
    case Relation::unequal:
      return left != right;
    case Relation::less:
      return left < right;
    case Relation::at_most:
      return left <= right;
    case Relation::greater:
      return left > right;
    case Relation::at_least:
      return left >= right;
  }
  return false;
}

/// A comparison on one field of an output's line, such as `degraded=true`.
struct FieldTest {
  /// A pseudo-field: the virtual time at which the line was written.
  static constexpr std::string_view written = "written";

  std::string name;  ///< The field as the script names it.
  std::string path;
  Relation relation = Relation::equal;
  std::string key;  ///< The value's key text; empty with `is_null`.
  bool is_null = false;
  std::optional<double> number;
  std::optional<EventTime> time;
};

/// An `expect` statement.
struct Expectation {
  enum class Kind : std::uint8_t {
    one,
    all,
    count,
    share,
    wait,
    held,
    failures,
    watermark,
    finalized,
    markers,
    repair,
    promise
  };

  Kind kind = Kind::one;
  ArrivalTime at = ArrivalTime::max();  ///< Infinity stands for the end of the run.
  int line = 0;
  std::string text;

  std::vector<std::string> outputs;
  std::vector<FieldTest> where;
  std::vector<FieldTest> has;
  double percentile = 1;
  Target target;
  std::string folder;  ///< The folder of a `[finalize]` table.

  Relation relation = Relation::equal;
  double figure = 0;  ///< A count, a share from 0 to 1, or milliseconds.
  EventTime watermark;
};

}  // namespace tidegate
