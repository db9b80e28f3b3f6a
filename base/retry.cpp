#include "base/retry.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace tidegate {
namespace {

class SteadyRetryClock final : public RetryClock {
 public:
  std::chrono::nanoseconds now() const override {
    return std::chrono::steady_clock::now().time_since_epoch();
  }
  void sleep(std::chrono::nanoseconds length) override { std::this_thread::sleep_for(length); }
};

std::chrono::nanoseconds saturating_sum(std::chrono::nanoseconds time, std::chrono::nanoseconds length) {
  return time + std::min(length, std::chrono::nanoseconds::max() - time);
}

}  // namespace

std::chrono::nanoseconds Backoff::next() {
  return std::exchange(next_, next_ > longest_ / 2 ? longest_ : 2 * next_);
}

RetryClock& RetryClock::real() {
  static SteadyRetryClock clock;
  return clock;
}

Deadline::Deadline(std::chrono::nanoseconds limit, StopRequested stop_requested, RetryClock& clock)
    : stop_requested_(std::move(stop_requested)), clock_(&clock), end_(saturating_sum(clock.now(), limit)) {}

std::chrono::nanoseconds Deadline::remaining() {
  const std::chrono::nanoseconds now = clock_->now();
  if (stop_requested_ && stop_requested_()) end_ = std::min(end_, now + stop_grace);
  return std::max(end_, now) - now;
}

void Deadline::sleep(std::chrono::nanoseconds pause) {
  // A stop is only a flag, which a signal handler may set, so it has to be polled.
  constexpr std::chrono::nanoseconds stop_poll_interval = std::chrono::milliseconds{50};
  const std::chrono::nanoseconds wake_at = saturating_sum(clock_->now(), pause);
  while (true) {
    const std::chrono::nanoseconds left = std::min(remaining(), wake_at - clock_->now());
    if (left <= std::chrono::nanoseconds::zero()) return;
    clock_->sleep(stop_requested_ ? std::min(left, stop_poll_interval) : left);
  }
}

bool retry(Deadline deadline, Backoff backoff, const std::function<bool()>& attempt) {
  while (!attempt()) {
    if (deadline.has_passed()) return false;
    deadline.sleep(backoff.next());
  }
  return true;
}

}  // namespace tidegate
