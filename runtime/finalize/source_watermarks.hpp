#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "messages/watermarks.hpp"

namespace tidegate {

class Feeder;
struct SourcePlan;

/// One source's watermarks at a checkpoint. None is plus infinity, because it is for the table to decide
/// whether the end of a source makes it complete.
struct SourceWatermarks {
  /// `feeder` must have no chunk under way.
  SourceWatermarks(const Feeder& feeder, const SourcePlan& plan, std::size_t source);

  /// The least watermark among the slices that are listed or have been seen, or else the common one.
  EventTime least() const;
  /// Returns the watermark if only a watermark record can have put it there, and minus infinity if rows could
  /// have.
  EventTime heartbeat(EventTime watermark) const {
    return watermark > by_rows ? watermark : EventTime::min();
  }

  void limit_to(const Watermarks& limits);
  /// A slice that has not been seen gets the common watermark.
  void keep_only(const std::vector<std::string>& listed);

  EventTime common;
  std::map<std::string, EventTime> slices;
  EventTime by_rows;  ///< The furthest that rows and `out_of_order` can have moved any watermark.
  bool ended = false;
};

}  // namespace tidegate
