#include "base/memory_budget.hpp"

#include <catch2/catch.hpp>

namespace tidegate {
namespace {

using namespace std::chrono_literals;

TEST_CASE("of the parts that share a use, the large ones give way when it is over its share") {
  const auto budget =
      std::make_shared<MemoryBudget>(MemoryBudget::Options{.limit = 1U << 30U, .held_bytes = 1000});
  MemoryAccount small(budget, MemoryUse::held, &budget);
  small.set(100);
  {
    MemoryAccount large(budget, MemoryUse::held, &budget);
    large.set(800);
    CHECK_FALSE(large.is_over());
    large.set(1000);
    CHECK(large.is_over());
    CHECK_FALSE(small.is_over());
    CHECK(budget->usage_of(&budget).memory == 1100);
  }
  CHECK(budget->total(MemoryUse::held) == 100);
}

TEST_CASE("the shares shrink near the limit, and only a hard limit ends a process that stays above it") {
  const bool is_hard = GENERATE(false, true);
  MemoryBudget budget({.limit = 1'000'000, .is_hard = is_hard});
  const std::uint64_t whole = budget.share(MemoryUse::rows);
  std::chrono::steady_clock::time_point now;
  const auto holds_at = [&](std::uint64_t resident, int times) {
    bool holds = true;
    while (times-- > 0) holds &= budget.adjust(resident, now += 50ms);
    return holds;
  };
  CHECK(holds_at(2'000'000, 20));
  CHECK(budget.share(MemoryUse::rows) < whole / 2);
  CHECK(holds_at(500'000, 1000));
  CHECK(budget.share(MemoryUse::rows) == whole);
  CHECK(holds_at(2'000'000, 200) != is_hard);
}

}  // namespace
}  // namespace tidegate
