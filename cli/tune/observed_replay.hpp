#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/node/drive.hpp"

namespace tidegate {

/// The parts of a replay's decision that `tune` compares. Its slices are valid only during the callback.
struct ObservedDecision {
  struct Answer {
    bool timed_out = false;
    bool degraded = false;
    std::uint64_t values = 0;               ///< A hash of the values, whatever their order and spelling.
    std::optional<std::string_view> slice;  ///< The key text of the one that was read, if any.
  };

  std::size_t trigger = 0;                       ///< An index into the replayed plan.
  std::pair<std::int64_t, std::int64_t> origin;  ///< Partition and position.
  Duration waited{0};                            ///< Rounded down to a millisecond.
  std::vector<Answer> answers;
};

/// Replays recorded traffic, writes nothing, and passes each decision to `observe`. Throws a Failure if it
/// fails or is interrupted, or if a source has no usable record.
RunResult replay_and_observe(Plan plan, const std::function<void(const ObservedDecision&)>& observe);

}  // namespace tidegate
