#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/field_reader.hpp"
#include "scenarios/script/expectation.hpp"

namespace tidegate {

/// Evaluates one expectation over the lines of its outputs, which it is shown one at a time.
class LineCheck {
 public:
  /// The references must outlive it. Times are shown as counted from `start`.
  LineCheck(const Expectation& expectation, FieldReader& fields, ArrivalTime start);

  /// Looks at the line that `fields` has just read.
  void observe(ArrivalTime written);
  /// Call after the last line. Returns what was found instead, if the expectation does not hold.
  std::optional<std::string> conclude();

 private:
  struct BoundTest {
    const FieldTest* test;
    FieldId field;
    bool has_occurred = false;
  };

  /// JSON; empty for null.
  std::string_view value_of(const BoundTest& bound) const;
  bool passes(const BoundTest& bound, ArrivalTime written);
  std::string describe(const BoundTest& bound, ArrivalTime written) const;
  std::optional<std::string> find_absent_field() const;
  std::optional<std::string> conclude_wait();

  const Expectation& expected_;
  const FieldReader& fields_;
  ArrivalTime start_;
  std::vector<BoundTest> where_;
  std::vector<BoundTest> has_;
  FieldId waited_;
  FieldId name_;
  std::size_t seen_ = 0;
  std::size_t selected_ = 0;
  std::size_t passed_ = 0;
  std::string first_miss_;
  std::vector<double> waits_;
  Bytes key_;
};

/// A time as a script writes it: `@5s`, or `none`.
std::string describe_time(EventTime time, ArrivalTime start);

}  // namespace tidegate
