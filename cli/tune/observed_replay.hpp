#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/node/drive.hpp"

namespace tidegate {

/// A decision as a replay wrote it. Its texts last for one call.
struct ObservedDecision {
  struct Answer {
    bool timed_out = false;
    bool degraded = false;
    std::uint64_t values = 0;  ///< A digest that ignores order and spelling.
  };

  std::size_t trigger = 0;                       ///< An index into the replayed plan.
  std::pair<std::int64_t, std::int64_t> origin;  ///< Partition and position.
  Duration waited{0};                            ///< Rounded down to a millisecond.
  std::string_view event;                        ///< Padded, for a FieldReader.
  std::vector<Answer> answers;
};

/// Replays recorded traffic with no output but `see`. Throws a Failure if it fails or is interrupted, or
/// if a source has no usable record.
RunResult probe(Plan plan, const std::function<void(const ObservedDecision&)>& see);

}  // namespace tidegate
