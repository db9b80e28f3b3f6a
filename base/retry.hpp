#pragma once

#include <chrono>
#include <functional>

#include "base/failure.hpp"

// The parts of a retry loop. `Backoff` says how long to pause, `Deadline` says when to give up, and `retry`
// puts the two together. A loop that counts its attempts, or waits on a condition variable, uses the part
// that it needs. Neither class has a lock, so each object belongs to one thread at a time.
namespace tidegate {

/// A failure that another attempt may not meet, such as an outage or a timeout.
class RetriableError : public Failure {
 public:
  using Failure::Failure;
};

/// Says whether the work has been asked to stop. `is_stop_requested` is the one for the whole process.
using StopRequested = std::function<bool()>;

/// The pauses between attempts: `first`, then twice as long each time, up to `longest`. It never sleeps.
class Backoff {
 public:
  constexpr Backoff(std::chrono::nanoseconds first, std::chrono::nanoseconds longest)
      : first_(first), longest_(longest), next_(first) {}

  /// Returns the pause to take now, and lengthens the one after it.
  std::chrono::nanoseconds next();
  /// Goes back to the first pause, as after a success.
  void reset() { next_ = first_; }

 private:
  std::chrono::nanoseconds first_;
  std::chrono::nanoseconds longest_;
  std::chrono::nanoseconds next_;
};

/// How a `Deadline` reads the time and sleeps. Tests pass one in which sleeping only moves the time on.
class RetryClock {
 public:
  /// The steady clock and real sleeps. Any thread may use it.
  static RetryClock& real();

  virtual ~RetryClock() = default;
  /// The time since a fixed start. It is never negative, and never goes back.
  virtual std::chrono::nanoseconds now() const = 0;
  virtual void sleep(std::chrono::nanoseconds length) = 0;
};

/// The time limit of one piece of work, counted from construction. Once the deadline notices a request to
/// stop, at most `stop_grace` is left: enough to finish with a healthy server, but not to wait out an outage.
class Deadline {
 public:
  static constexpr std::chrono::seconds stop_grace{5};

  /// A `limit` of `nanoseconds::max()` never runs out. Without `stop_requested`, only the limit counts.
  explicit Deadline(std::chrono::nanoseconds limit, StopRequested stop_requested = nullptr,
                    RetryClock& clock = RetryClock::real());

  bool has_passed() { return remaining() == std::chrono::nanoseconds::zero(); }
  /// Sleeps for `pause`, or until the deadline passes if that is sooner. It notices a stop meanwhile.
  void sleep(std::chrono::nanoseconds pause);

 private:
  std::chrono::nanoseconds remaining();

  StopRequested stop_requested_;
  RetryClock* clock_;
  std::chrono::nanoseconds end_;
};

/// Calls `attempt` until it returns true, pausing in between. Returns false if an attempt fails once the
/// deadline has passed, so there is always at least one. An exception from `attempt` ends the loop.
bool retry(Deadline deadline, Backoff backoff, const std::function<bool()>& attempt);

}  // namespace tidegate
