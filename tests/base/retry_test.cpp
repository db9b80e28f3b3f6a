#include "base/retry.hpp"

#include <catch2/catch.hpp>

#include <vector>

namespace tidegate {
namespace {

using namespace std::chrono_literals;

class FakeRetryClock final : public RetryClock {
 public:
  std::chrono::nanoseconds now() const override { return start + elapsed_; }
  void sleep(std::chrono::nanoseconds length) override { elapsed_ += length; }

  long elapsed_ms() const { return elapsed_ / 1ms; }

 private:
  static constexpr std::chrono::hours start{1};
  std::chrono::nanoseconds elapsed_{0};
};

TEST_CASE("a backoff doubles up to its cap, and starts again after a reset") {
  Backoff backoff(20ms, 100ms);
  for (const auto expected : {20ms, 40ms, 80ms, 100ms, 100ms}) CHECK(backoff.next() == expected);
  backoff.reset();
  CHECK(backoff.next() == 20ms);
}

TEST_CASE("a backoff without a cap does not overflow") {
  Backoff backoff(1s, std::chrono::nanoseconds::max());
  for (int pause = 0; pause < 100; ++pause) backoff.next();
  CHECK(backoff.next() == std::chrono::nanoseconds::max());
}

TEST_CASE("a deadline passes exactly at its limit") {
  FakeRetryClock clock;
  Deadline deadline(30s, nullptr, clock);
  clock.sleep(30s - 1ns);
  CHECK_FALSE(deadline.has_passed());
  clock.sleep(1ns);
  CHECK(deadline.has_passed());
}

TEST_CASE("a deadline without a limit never passes") {
  FakeRetryClock clock;
  Deadline deadline(std::chrono::nanoseconds::max(), nullptr, clock);
  deadline.sleep(10'000h);
  CHECK(clock.elapsed_ms() == 10'000h / 1ms);
  CHECK_FALSE(deadline.has_passed());
}

TEST_CASE("a stop during a long pause leaves only the grace period") {
  FakeRetryClock clock;
  const StopRequested after_a_second = [&] { return clock.elapsed_ms() >= 1000; };
  Deadline deadline(5min, after_a_second, clock);
  deadline.sleep(1min);
  CHECK(clock.elapsed_ms() == 6000);
  CHECK(deadline.has_passed());
}

TEST_CASE("a stop does not extend a deadline that is nearer than the grace period") {
  FakeRetryClock clock;
  const StopRequested at_once = [] { return true; };
  Deadline(2s, at_once, clock).sleep(1min);
  CHECK(clock.elapsed_ms() == 2000);
}

TEST_CASE("retry pauses between attempts, and not after the one that succeeds") {
  FakeRetryClock clock;
  int attempts = 0;
  CHECK(retry(Deadline(1min, nullptr, clock), Backoff(10ms, 1s), [&] { return ++attempts == 3; }));
  CHECK(attempts == 3);
  CHECK(clock.elapsed_ms() == 30);
}

TEST_CASE("retry makes its last attempt at the deadline") {
  FakeRetryClock clock;
  std::vector<long> times;
  CHECK_FALSE(retry(Deadline(100ms, nullptr, clock), Backoff(20ms, 1s), [&] {
    times.push_back(clock.elapsed_ms());
    return false;
  }));
  CHECK(times == std::vector<long>{0, 20, 60, 100});
}

TEST_CASE("retry makes one attempt even with no time") {
  FakeRetryClock clock;
  CHECK(retry(Deadline(0s, nullptr, clock), Backoff(1s, 1s), [] { return true; }));
}

}  // namespace
}  // namespace tidegate
