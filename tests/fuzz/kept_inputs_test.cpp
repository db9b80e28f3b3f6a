#include <catch2/catch.hpp>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "tests/fuzz/targets.hpp"

namespace fs = std::filesystem;

TEST_CASE("every fuzz target has kept inputs, and passes them") {
  const fs::path inputs = TIDEGATE_FUZZ_INPUTS;
  std::set<fs::path> unclaimed(fs::directory_iterator(inputs), fs::directory_iterator{});
  for (const auto& target : tidegate::fuzz::all_targets()) {
    const fs::path folder = inputs / target.name;
    CAPTURE(target.name);
    REQUIRE(unclaimed.erase(folder) == 1);
    CHECK_FALSE(fs::is_empty(folder));
    for (const auto& file : fs::directory_iterator(folder)) {
      CAPTURE(file.path().string());
      std::ostringstream input;
      input << std::ifstream(file.path(), std::ios::binary).rdbuf();
      CHECK_NOTHROW(target.run(input.str()));
    }
  }
  CHECK(unclaimed.empty());
}
