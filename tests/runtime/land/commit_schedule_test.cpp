#include "runtime/land/commit_schedule.hpp"

#include <catch2/catch.hpp>

namespace tidegate {

TEST_CASE("a trickle of rows is committed early only a few times, and then once for each interval") {
  using namespace std::chrono_literals;
  ArrivalTime now{0};
  CommitSchedule schedule(1min, now);
  int commits = 0;
  for (int second = 0; second < 3600; ++second, now = now + 1s) {
    if (second % 5 == 0) schedule.note_change(now);
    if (!schedule.is_due(now)) continue;
    schedule.note_commit(now);
    ++commits;
  }
  CHECK(commits > 60);
  CHECK(commits <= 70);
}

}  // namespace tidegate
