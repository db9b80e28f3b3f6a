#pragma once

#include <cstdint>

#include "base/value.hpp"
#include "storage/aggregate/long_sum.hpp"

namespace tidegate {

/// The count, sum and sum of squares of some numbers. All are exact, so they merge in any order, and a
/// variance loses nothing to cancellation.
class Moments {
 public:
  /// Skips a cell that is no number.
  void add(const Value& cell);
  void merge(const Moments& other);
  void clear();

  /// These are of a sample. They are null under two numbers, and beyond the range of a double.
  Value variance() const;
  Value stddev() const;

  void pack(Packer& out) const;
  /// Throws a Failure unless the bytes are sound, and speak of at most `rows` numbers.
  void unpack(Unpacker& in, std::int64_t rows);

 private:
  void add_scaled(std::int64_t integer, int exponent);
  void add_wide(WideInteger integer);
  LongSum::Rounded scaled_variance() const;

  std::int64_t count_ = 0;
  LongSum sum_;
  LongSum squares_;
};

}  // namespace tidegate
