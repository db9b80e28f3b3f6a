#include "runtime/land/covered_rows.hpp"

#include <catch2/catch.hpp>
#include <random>
#include <set>

#include "base/pack_fields.hpp"

namespace tidegate {

TEST_CASE("runs of positions hold what a set would, also once they are packed") {
  std::mt19937 random(7);
  for (int round = 0; round < 200; ++round) {
    CoveredRows covered;
    std::set<std::int64_t> model;
    for (int step = 0; step < 8; ++step) {
      const std::int64_t first = static_cast<std::int64_t>(random() % 60) - 10;
      const std::int64_t last = first + static_cast<std::int64_t>(random() % 6);
      covered.add("log", 1, first, last);
      for (std::int64_t position = first; position <= last; ++position) model.insert(position);
    }
    REQUIRE(unpacked<CoveredRows>(packed(covered).view()) == covered);
    REQUIRE(covered.find("log", 0) == nullptr);
    for (std::int64_t position = -12; position < 60; ++position)
      REQUIRE(CoveredRows::contains(*covered.find("log", 1), position) == model.contains(position));
  }
}

}  // namespace tidegate
