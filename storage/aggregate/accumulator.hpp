#pragma once

#include <memory>

#include "base/column.hpp"
#include "base/pack.hpp"
#include "plan/row_columns.hpp"

namespace tidegate {

struct Totals;

/// The running state of the aggregates of one column. Adding and merging give the same result in any order
/// and grouping, which is what makes an answer a function of the log. A new aggregate is a class of this
/// kind, a ColumnUse, and a line in `make_accumulator`.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  virtual void clear() = 0;
  /// Takes one cell, which may be null. Its text must last until `clear`.
  virtual void add(const Value& cell) = 0;
  /// The same for an accumulator that outlives its cells.
  virtual void keep(const Value& cell) { add(cell); }
  /// `other` is of the same class, and must last until `clear`.
  virtual void merge(const Accumulator& other) = 0;
  /// Text of the result goes to `spare`, which is cleared first.
  virtual Value finish(AggregateFunction function, Bytes& spare) const = 0;
  /// Whether it has left out a value that it should have counted.
  virtual bool is_partial() const { return false; }

  virtual void pack(Packer& out) const = 0;
  /// Throws a Failure unless the bytes are sound, and speak of at most `rows` values.
  virtual void unpack(Unpacker& in, std::int64_t rows) = 0;

  /// Its state, if that is Totals. Histories keep those ready for ranges of rows, and add them directly.
  virtual Totals* totals() { return nullptr; }
};

std::unique_ptr<Accumulator> make_accumulator(ColumnUse use);

}  // namespace tidegate
