#include <absl/strings/str_replace.h>

#include <catch2/catch.hpp>

#include "scenarios/script/scenario.hpp"
#include "tests/support/scratch_directory.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a script's lines may end in LF, CRLF or CR alone") {
  const char* line_end = GENERATE("\n", "\r\n", "\r");
  const testing::ScratchDirectory folder;
  folder.write("p.toml", "sources.s = { path = 's.jsonl', time = 't' }\ntriggers.t.source = 's'\n");
  const auto load = [&](const std::string& script) {
    folder.write("a.scenario", absl::StrReplaceAll(script, {{"\n", line_end}}));
    return load_scenario(folder / "a.scenario");
  };
  const std::string script = "# A comment\npipeline p.toml\n\nat 1s crash  # Another\nat 2s\n  start\n";
  const Scenario scenario = load(script);
  REQUIRE(scenario.steps.size() == 2);
  CHECK(scenario.steps[0].kind == ProcessStep::Kind::crash);
  CHECK(scenario.steps[1].kind == ProcessStep::Kind::start);
  CHECK(scenario.steps[1].at - scenario.start == 2s);
  CHECK_THROWS_WITH(load(script + "at soon stop\n"), Catch::Contains("a.scenario:7:4: `soon`"));
}

}  // namespace
}  // namespace tidegate
