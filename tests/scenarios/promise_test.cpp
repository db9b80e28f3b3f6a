#include "scenarios/check/promise.hpp"

#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "base/failure.hpp"
#include "scenarios/world/memory_disk.hpp"

namespace tidegate {
namespace {

using Catch::Contains;
using Outputs = std::map<std::string, std::string>;

std::string decision(int position, std::string_view wait, int score) {
  return fmt::format(R"({{"trigger":"t","id":"i","partition":0,"position":{},"event":{{}},)"
                     R"("features":{{"risk":{{"status":"found","wait":"{}","values":{{"score":{}}}}}}}}})"
                     "\n",
                     position, wait, score);
}

StoredFiles files_of(const Outputs& outputs) {
  const VirtualClock clock;
  MemoryDisk disk(clock, std::nullopt);
  for (const auto& [name, lines] : outputs) disk.open(name)->write(lines);
  return disk.files();
}

std::string violation(const StoredFiles& written, const Outputs& backfill) {
  const Plan plan{
      .sources = {{}}, .features = {{}}, .triggers = {{.name = "t", .needs = {{.name = "risk"}}}}};
  return compare_outputs({plan}, written, {files_of(backfill)}).value_or("none");
}

std::string violation(const Outputs& written, const Outputs& backfill) {
  return violation(files_of(written), backfill);
}

TEST_CASE("each trigger must be decided once, and a complete answer must be the backfill's") {
  const std::string first = decision(1, "complete", 10);
  const std::string second = decision(2, "complete", 20);
  const Outputs backfill{{"decisions", first + second}};
  const auto with = [&](const std::string& decisions, const std::string& diverted = "") {
    return violation(Outputs{{"decisions", decisions}, {"diverted", diverted}}, backfill);
  };
  CHECK(with(second + first) == "none");
  CHECK(with(first, decision(2, "timeout", 0)) == "none");
  CHECK_THAT(with(first), Contains("position 2, was never decided"));
  CHECK_THAT(with(first + second, first), Contains("position 1, was decided twice"));
  CHECK_THAT(with(first + second + decision(3, "complete", 0)), Contains("no such trigger"));
  CHECK_THAT(with(first + decision(2, "complete", 21)), Contains("21") && Contains("20"));
}

TEST_CASE("published changes must be the backfill's, in order within each slice") {
  const std::string eu_1 = "{\"slice\":\"eu\",\"values\":1}\n";
  const std::string eu_2 = "{\"slice\":\"eu\",\"values\":2}\n";
  const std::string us = "{\"slice\":\"us\",\"values\":3}\n";
  const auto with = [&](const std::string& lines) {
    return violation(Outputs{{"feature-f", lines}}, {{"feature-f", eu_1 + eu_2 + us}});
  };
  CHECK(with(eu_1 + us + "{\"$watermark\":1}\n" + eu_2) == "none");
  CHECK_THAT(with(eu_2 + eu_1 + us), Contains("`feature-f` has"));
  CHECK_THAT(with(eu_1 + eu_2), Contains("has no more"));
  CHECK_THAT(with(eu_1 + eu_2 + us + us), Contains("the backfill has no more"));
}

TEST_CASE("a torn line may be cut off, but neither a whole one cut nor a torn one written after") {
  VirtualClock clock;
  clock.advance_to({0});
  MemoryDisk disk(clock, std::nullopt);
  const auto file = disk.open("late");
  file->write("{}\n");
  disk.fail_writes_until({1});
  CHECK_THROWS_AS(file->write("{\"a\":1}\n"), Failure);
  CHECK(disk.files().at("late").bytes.view() == "{}\n{\"a\"");
  clock.advance_to({1});

  SECTION("the torn line is cut") {
    file->truncate(3);
    CHECK(violation(disk.files(), {{"late", "{}\n"}}) == "none");
  }
  SECTION("the whole line is cut and written again") {
    file->truncate(0);
    file->write("{}\n");
    CHECK_THAT(violation(disk.files(), {{"late", "{}\n"}}), Contains("removed or changed"));
  }
  SECTION("the torn line stays") {
    file->write("{}\n");
    CHECK_THAT(violation(disk.files(), {{"late", "{}\n{}\n"}}), Contains("removed or changed"));
  }
}

TEST_CASE("a random power loss spares what was synced, and may cut or hole the rest") {
  const VirtualClock clock;
  std::size_t holed = 0;
  std::size_t shortened = 0;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    MemoryDisk disk(clock, Random(seed, "disk"));
    const auto file = disk.open("late");
    file->write("synced\n");
    file->sync();
    file->write("one\ntwo\nthree\n");
    disk.lose_power();
    const StoredFile& stored = disk.files().at("late");
    const std::string_view lines = stored.bytes.view().substr(0, stored.whole);
    CHECK(lines.starts_with("synced\n"));
    CHECK(std::string_view("synced\none\ntwo\nthree\n").starts_with(lines));
    holed += stored.bytes.view().find('\0') != std::string_view::npos ? 1 : 0;
    shortened += stored.bytes.size() < 21 ? 1 : 0;
  }
  CHECK(holed > 0);
  CHECK(shortened > 0);
}

}  // namespace
}  // namespace tidegate
