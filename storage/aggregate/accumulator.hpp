#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <memory>

#include "base/column.hpp"
#include "base/pack.hpp"
#include "messages/rows.hpp"
#include "plan/row_columns.hpp"

namespace tidegate {

class Moments;
struct Totals;

/// An aggregate's function, with its second argument read.
struct AggregateCall {
  static constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

  explicit AggregateCall(const Aggregate& aggregate);

  bool is_quantile() const {
    return function == AggregateFunction::quantile || function == AggregateFunction::median;
  }
  /// Whether a summary of its rows may be as large as they are.
  bool needs_rows() const { return function == AggregateFunction::distinct || is_quantile(); }

  AggregateFunction function;
  double fraction = 0.5;  ///< For a quantile.
  std::size_t limit = 0;  ///< The most values that `distinct` counts, or that `last` gives.
  bool is_list = false;   ///< For `last`.
};

/// What the accumulator of a column has to keep.
struct AccumulatorPlan {
  /// Widens it for one more aggregate.
  void serve(const AggregateCall& call);

  ColumnUse use = ColumnUse::count;
  bool has_revision = false;  ///< As in `VersionOrder`.
  std::size_t limit = 0;      ///< The greatest of its calls'.
  bool has_squares = false;
  bool has_every_number = false;  ///< It then gives nothing but quantiles.

  friend bool operator==(const AccumulatorPlan&, const AccumulatorPlan&) = default;
};

/// The running state of the aggregates of one column. Adding and merging give the same result in any order
/// and grouping, which is what makes an answer a function of the log. A new aggregate is a class of this
/// kind, a ColumnUse, and a line in `make_accumulator`.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  virtual void clear() = 0;
  /// Takes one cell of a row, which may be null. Its text must last until `clear`.
  virtual void add(const Value& cell, const Stamp& stamp) = 0;
  /// The same for an accumulator that outlives its cells.
  virtual void keep(const Value& cell, const Stamp& stamp) { add(cell, stamp); }
  /// Drops the kept cells that `is_erased` names, and returns whether there were any.
  virtual bool erase(const std::function<bool(const Value&)>& /*is_erased*/) { return false; }
  /// `other` keeps all that this one does, and must last until `clear`.
  virtual void merge(const Accumulator& other) = 0;
  /// Text of the result is its own, or goes to `spare`, which is cleared first.
  virtual Value finish(const AggregateCall& call, Bytes& spare) const = 0;
  /// Whether it has left out a value that it should have counted.
  virtual bool is_partial() const { return false; }
  /// Whether no further cell can change its results.
  virtual bool is_full() const { return false; }
  /// For `distinct`: visits each value once.
  virtual void for_each_value(const std::function<void(const Value&)>& /*visit*/) const {}

  /// These leave out `moments`.
  virtual void pack(Packer& out) const = 0;
  /// Throws a Failure unless the bytes are sound, and speak of at most `rows` values.
  virtual void unpack(Unpacker& in, std::int64_t rows) = 0;

  /// Its state, if that is only Totals. Histories keep those ready for ranges of rows, and add them directly.
  virtual Totals* totals() { return nullptr; }
  /// Null unless it has squares.
  virtual Moments* moments() { return nullptr; }
};

std::unique_ptr<Accumulator> make_accumulator(const AccumulatorPlan& plan);

}  // namespace tidegate
