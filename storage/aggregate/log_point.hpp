#pragma once

#include <compare>
#include <cstdint>

#include "messages/rows.hpp"

namespace tidegate {

/// A time, and a place among the rows of that time. With no place, it comes before them all.
struct LogPoint {
  static LogPoint of(const Stamp& stamp) { return {stamp.time, stamp.partition, stamp.position}; }

  EventTime time;
  std::uint32_t partition = 0;
  Position position;

  friend auto operator<=>(const LogPoint&, const LogPoint&) = default;
};

}  // namespace tidegate
