#include "runtime/monitor/checkpoint_deferral.hpp"

#include <catch2/catch.hpp>

namespace tidegate {
namespace {

using namespace std::chrono_literals;

constexpr ArrivalTime start{0};

TEST_CASE("a stuck output defers checkpoints for 90 seconds, and then lets one through") {
  CheckpointDeferral deferral;
  CHECK(deferral.decide(start, true));
  CHECK(deferral.decide(start + 89s, true));
  CHECK(!deferral.decide(start + 90s, true));
  CHECK(deferral.decide(start + 91s, true));
  CHECK(deferral.decide(start + 180s, true));
  CHECK(!deferral.decide(start + 181s, true));
}

TEST_CASE("an output that accepts lines again ends the deferral, and its next stall counts anew") {
  CheckpointDeferral deferral;
  CHECK(deferral.decide(start, true));
  CHECK(!deferral.decide(start + 60s, false));
  CHECK(deferral.decide(start + 100s, true));
}

TEST_CASE("an output is watched only briefly while it is known to be stuck") {
  CheckpointDeferral deferral;
  CHECK(deferral.grace() == 250ms);
  deferral.decide(start, true);
  CHECK(deferral.grace() == 10ms);
  deferral.decide(start + 1s, false);
  CHECK(deferral.grace() == 250ms);
}

}  // namespace
}  // namespace tidegate
