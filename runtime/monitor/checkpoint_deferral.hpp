#pragma once

#include <algorithm>

#include "base/time.hpp"

namespace tidegate {

/// The rule for deferring checkpoints while an output is stuck, which means that it has lines to write and
/// accepts none. It does no I/O and reads no clock.
class CheckpointDeferral {
 public:
  /// An output that is merely slow must not keep the state from being saved for ever.
  static constexpr Duration max_deferral = std::chrono::seconds{90};

  /// How long to watch the output before it counts as stuck. Once it has been found stuck the time is short,
  /// so that each further attempt does not block the driving thread again.
  Duration grace() const {
    return std::chrono::milliseconds{deferred_since_ == ArrivalTime::max() ? 250 : 10};
  }

  /// Returns whether to defer the checkpoint that is due at `now`.
  bool decide(ArrivalTime now, bool is_stuck) {
    const bool defers = is_stuck && now < deferred_since_ + max_deferral;
    deferred_since_ = defers ? std::min(deferred_since_, now) : ArrivalTime::max();
    return defers;
  }

 private:
  ArrivalTime deferred_since_ = ArrivalTime::max();  ///< Infinite while checkpoints are not being deferred.
};

}  // namespace tidegate
