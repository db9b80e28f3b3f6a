#pragma once

#include <memory>

#include "storage/aggregate/accumulator.hpp"
#include "storage/aggregate/log_point.hpp"

namespace tidegate {

/// An index for `distinct` or for quantiles, whose summaries would be as large as their rows. It holds cells
/// that each count during a span of reads. A read costs the logarithm of their number, in any order of reads.
class Timeline {
 public:
  virtual ~Timeline() = default;

  /// The cell counts from the point `first` through all of the time `last`. Its text is copied.
  virtual void add(LogPoint first, EventTime last, const Value& cell) = 0;

  /// Starts a read. Nothing may be added until it is over.
  virtual void seek(LogPoint point) = 0;
  /// Counts one more cell in this read alone. Its text must last as long.
  virtual void include(const Value& cell) = 0;
  virtual Value finish(const AggregateCall& call) = 0;
};

/// For a column of this use.
std::unique_ptr<Timeline> make_timeline(ColumnUse use);

}  // namespace tidegate
