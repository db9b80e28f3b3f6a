#pragma once

#include <cstdint>
#include <map>

#include "storage/aggregate/summary_tree.hpp"

namespace tidegate {

/// Rows that each count during a span of read times, as late rows and a changelog's versions do.
/// A span is filed under the highest bit in which its ends differ. All spans there that hold a time then
/// start in one range, or end in one, so a read is one fold of a tree for each bit in use.
class SpanIndex {
 public:
  /// The `View::last` of the first and last reads that count a row. The tag makes it unique.
  struct Reads {
    EventTime first;
    EventTime last;
    std::uint64_t tag = 0;
  };

  void add(const Reads& reads, const Stamp& stamp, std::string_view cells);
  void erase(const Reads& reads);
  void fold(EventTime at, Aggregator& aggregator);

 private:
  struct Level {
    SummaryTree by_first;
    SummaryTree by_last;
  };

  SummaryTree endless_;
  std::map<int, Level> levels_;
};

}  // namespace tidegate
