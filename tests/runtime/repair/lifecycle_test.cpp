#include "runtime/repair/lifecycle.hpp"

#include <catch2/catch.hpp>

#include "base/failure.hpp"

namespace tidegate {
namespace {

constexpr EventTime started_at{10};

std::vector<FeatureReport> one_feature(std::uint64_t differing, std::uint64_t missing = 0) {
  return {{.name = "risk", .missing = missing, .differing = differing}};
}

RepairLifecycle started(const RepairRequest& request = {.source = "risks"}) {
  RepairLifecycle repair;
  repair.start(request, "the log", started_at);
  return repair;
}

/// Takes the steps that lead to a state.
RepairLifecycle repair_in(RepairState state) {
  using enum RepairState;
  if (state == none) return RepairLifecycle();
  RepairLifecycle repair = started();
  if (state == failed) repair.fail("no such file");
  if (state == discarded) repair.discard();
  if (state == nothing_newer) repair.stage(one_feature(0), {{}}, false);
  if (state >= ready && state <= rolled_back)
    repair.stage(one_feature(1, state == refused ? 2 : 0), {{}}, false);
  if (state == swapped || state == rolled_back) repair.swap({{.position = 7}});
  if (state == rolled_back) repair.roll_back();
  REQUIRE(repair.state() == state);
  return repair;
}

/// Leaves out `status`, after checking that it is allowed.
std::string allowed_steps(const RepairLifecycle& repair) {
  repair.require_allowed(RepairStep::status);
  std::string names;
  for (const RepairStep step : {RepairStep::start, RepairStep::compare, RepairStep::swap,
                                RepairStep::rollback, RepairStep::discard}) {
    try {
      repair.require_allowed(step);
    } catch (const RepairRefused&) {
      continue;
    }
    names.append(names.empty() ? "" : " ").append(repair_step_names[static_cast<std::size_t>(step)]);
  }
  return names;
}

RepairLifecycle restored(RepairState saved, bool same_features) {
  RepairLifecycle repair;
  repair.restore(repair_in(saved).record(), same_features);
  return repair;
}

}  // namespace

TEST_CASE("each state of a repair allows only its own steps") {
  CHECK(allowed_steps(repair_in(RepairState::none)) == "start");
  CHECK(allowed_steps(repair_in(RepairState::replaying)) == "discard");
  CHECK(allowed_steps(repair_in(RepairState::ready)) == "compare swap discard");
  CHECK(allowed_steps(repair_in(RepairState::refused)) == "compare swap discard");
  CHECK(allowed_steps(repair_in(RepairState::swapped)) == "compare rollback discard");
  CHECK(allowed_steps(repair_in(RepairState::rolled_back)) == "start compare discard");
  CHECK(allowed_steps(repair_in(RepairState::discarded)) == "start");
  CHECK(allowed_steps(repair_in(RepairState::nothing_newer)) == "start");
  CHECK(allowed_steps(repair_in(RepairState::failed)) == "start");
  CHECK_THROWS_WITH(repair_in(RepairState::ready).require_allowed(RepairStep::rollback),
                    "cannot roll back while the repair's state is `ready`");
}

TEST_CASE("unfinished store writes block a start and a discard, but not a rollback") {
  RepairLifecycle repair = repair_in(RepairState::swapped);
  repair.begin_store_writes(true);
  CHECK(allowed_steps(repair) == "compare rollback");
  repair.roll_back();
  repair.begin_store_writes(true);
  CHECK(allowed_steps(repair) == "compare");
  repair.finish_store_writes();
  CHECK(allowed_steps(repair) == "start compare discard");
}

TEST_CASE("a slice is isolated from a repair's start until its swap") {
  CHECK(repair_in(RepairState::replaying).is_isolated());
  CHECK(repair_in(RepairState::refused).is_isolated());
  CHECK(repair_in(RepairState::refused).record().isolated_at == started_at);
  CHECK_FALSE(repair_in(RepairState::swapped).is_isolated());
}

TEST_CASE("a replay that finds no difference still helps if it raises the watermark") {
  RepairLifecycle repair = started();
  repair.stage(one_feature(0), {{}}, true);
  CHECK(repair.state() == RepairState::ready);
}

TEST_CASE("a swap takes the greater of its own allowance and that of the start") {
  RepairLifecycle repair = started({.source = "risks", .allow = {.missing = 2}});
  repair.stage(one_feature(1, 2), {{}}, false);
  CHECK(repair.state() == RepairState::ready);
  CHECK_NOTHROW(repair.recheck(one_feature(1, 2), {}));

  CHECK_THROWS_WITH(repair.recheck(one_feature(1, 3), {}),
                    Catch::StartsWith("the swap is refused: entities"));
  CHECK(repair.state() == RepairState::refused);
  repair.recheck(one_feature(1, 3), {.missing = 3});
  CHECK(repair.state() == RepairState::ready);
}

TEST_CASE("rejected records forbid the swap of an export, but not that of the log") {
  const auto state_after = [](std::vector<std::string> files) {
    RepairLifecycle repair = started({.source = "risks", .files = std::move(files)});
    repair.finish_replay({.read = 3, .used = 2, .rejects = 1}, started_at);
    repair.stage(one_feature(1), {{}}, false);
    return repair.state();
  };
  CHECK(state_after({"export.jsonl"}) == RepairState::refused);
  CHECK(state_after({}) == RepairState::ready);
}

TEST_CASE("the verified positions outlast a discard and a new start, but not a rollback") {
  RepairLifecycle repair = repair_in(RepairState::swapped);
  repair.discard();
  repair.start({.source = "risks"}, "the log", started_at);
  REQUIRE(repair.record().verified.size() == 1);
  CHECK(repair.record().verified.front().position == 7);
  CHECK(repair_in(RepairState::rolled_back).record().verified.empty());
}

TEST_CASE("a rollback counts its store writes from zero, and a discard keeps the counts") {
  RepairLifecycle repair = repair_in(RepairState::swapped);
  repair.count_store_writes(5, 1);
  repair.roll_back();
  repair.count_store_writes(2, 0);
  repair.count_store_writes(1, 0);
  repair.discard();
  CHECK(repair.report().store_written == 3);
  CHECK(repair.report().store_kept == 0);
}

TEST_CASE("a step makes the record unsaved once, and only a swap or a rollback counts as an exchange") {
  RepairLifecycle repair = repair_in(RepairState::ready);
  CHECK(repair.take_changed());
  CHECK_FALSE(repair.take_changed());
  CHECK_FALSE(repair.take_exchanged());
  repair.swap({});
  CHECK(repair.take_changed());
  CHECK(repair.take_exchanged());
  CHECK_FALSE(repair.take_exchanged());
  repair.roll_back();
  CHECK(repair.take_exchanged());
}

TEST_CASE("after a restart a staged repair replays again, and a swapped one stays swapped") {
  const RepairLifecycle staged = restored(RepairState::refused, true);
  CHECK(staged.state() == RepairState::replaying);
  CHECK(staged.report().features.empty());
  CHECK(staged.report().failed_checks.empty());
  CHECK(staged.record().isolated_at == started_at);

  RepairLifecycle swapped = restored(RepairState::swapped, true);
  CHECK(swapped.state() == RepairState::swapped);
  CHECK(swapped.record().verified.size() == 1);
  CHECK_FALSE(swapped.take_changed());
}

TEST_CASE("a restart with other features discards a repair that has views") {
  RepairLifecycle swapped = restored(RepairState::swapped, false);
  CHECK(swapped.state() == RepairState::discarded);
  CHECK(swapped.record().verified.empty());
  CHECK(swapped.take_changed());
  CHECK(restored(RepairState::ready, false).state() == RepairState::discarded);
  CHECK(restored(RepairState::failed, false).state() == RepairState::failed);
}

TEST_CASE("a saved repair in an unknown state is damage") {
  RepairRecord record;
  record.report.state = static_cast<RepairState>(9);
  CHECK_THROWS_AS(RepairLifecycle().restore(record, true), Failure);
}

}  // namespace tidegate
