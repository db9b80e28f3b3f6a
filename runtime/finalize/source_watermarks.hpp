#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/time.hpp"

namespace tidegate {

class Feeder;
struct SourcePlan;

/// What one source's watermarks say at a checkpoint. None is plus infinity: whether the end of a source
/// makes a table complete is for the table to say.
struct SourceWatermarks {
  /// `feeder` must have no chunk under way.
  SourceWatermarks(const Feeder& feeder, const SourcePlan& plan, std::size_t source);

  /// The least among the slices that are listed or have been seen, or else the common one.
  EventTime least() const;
  /// The watermark if a watermark record put it there, and minus infinity if rows could have.
  EventTime heartbeat(EventTime watermark) const {
    return watermark > by_rows ? watermark : EventTime::min();
  }

  EventTime common;
  std::map<std::string, EventTime> slices;
  EventTime by_rows;  ///< As far as `out_of_order` can have moved any.
  bool ended = false;
};

}  // namespace tidegate
