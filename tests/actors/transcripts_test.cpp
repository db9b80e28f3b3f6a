#include <absl/cleanup/cleanup.h>

#include <array>
#include <catch2/catch.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/log.hpp"
#include "config/load.hpp"
#include "tests/actors/gate_driver.hpp"
#include "tests/actors/transcript.hpp"

namespace tidegate::testing {
namespace {

namespace fs = std::filesystem;
using Interruption = Variant::Interruption;

constexpr std::array<Variant, 7> variants{{
    {.name = "one shard"},
    {.name = "four shards", .seed = 1, .shards = 4},
    {.name = "any order", .seed = 2, .shards = 3, .any_order = true},
    {.name = "record by record, not inspected",
     .seed = 3,
     .shards = 2,
     .any_order = true,
     .record_by_record = true,
     .is_inspected = false},
    {.name = "every trigger through its key's actor", .seed = 4, .shards = 2, .always_hold = true},
    {.name = "a restart after each step", .seed = 5, .shards = 2, .after_each_step = Interruption::restart},
    {.name = "a checkpoint and a crash after each step",
     .seed = 6,
     .shards = 2,
     .is_inspected = false,
     .after_each_step = Interruption::checkpoint_and_crash},
}};

void rewrite_transcript(const std::string& file, std::vector<TranscriptStep> steps) {
  const auto outputs = run_transcript(file, steps, variants.front());
  for (std::size_t index = 0; index < steps.size(); ++index) steps[index].expected = outputs[index].value();
  REQUIRE((std::ofstream(file) << write_transcript(steps) << std::flush).good());
}

/// Fails at the first step that differs, since the later ones mostly follow from it.
void check_transcript(const std::string& file) {
  const auto read = [&] { return read_transcript(file, read_small_file(file, "transcript")); };
  if (std::getenv("TIDEGATE_REWRITE") != nullptr) rewrite_transcript(file, read());
  const std::vector<TranscriptStep> steps = read();
  for (const Variant& variant : variants) {
    INFO("run with " << variant.name);
    const auto outputs = run_transcript(file, steps, variant);
    for (std::size_t index = 0; index < steps.size(); ++index) {
      const TranscriptStep& step = steps[index];
      if (outputs[index].value_or(step.expected) == step.expected) continue;
      FAIL(file << ":" << step.line << ":\n"
                << step.commands << "---- expected\n"
                << step.expected << "---- got\n"
                << *outputs[index]);
    }
  }
  SUCCEED();
}

TEST_CASE("the gate follows its transcripts", "[transcripts]") {
  // Scripts provoke warnings on purpose.
  const absl::Cleanup restore_log = [level = log_level()] { set_log_level(level); };
  set_log_level(LogLevel::error);
  const fs::path folder = TIDEGATE_TRANSCRIPTS;
  std::set<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.insert(entry.path());
  }
  REQUIRE_FALSE(files.empty());
  for (const fs::path& file : files) {
    DYNAMIC_SECTION(file.lexically_relative(folder).replace_extension().string()) {
      check_transcript(file);
    }
  }
}

TEST_CASE("a transcript is written back as it was read", "[transcripts]") {
  const std::string text = "# A rule.\n\nheld\n----\none\n  two\n\n# More.\nkeys\nheld\n----\n(nothing)\n";
  const std::vector<TranscriptStep> steps = read_transcript("a.txt", text);
  REQUIRE(steps.size() == 2);
  CHECK(steps[0].expected == "one\n  two\n");
  CHECK(steps[1].line == 8);
  CHECK(write_transcript(steps) == text);
}

TEST_CASE("a fault in a transcript is reported with its place", "[transcripts]") {
  const auto refuses = [](const std::string& text, const std::string& message) {
    CHECK_THROWS_WITH(run_transcript("a.txt", read_transcript("a.txt", text), variants.front()),
                      Catch::Contains(message));
  };
  refuses("", "a.txt:1: no line `----` ends this step");
  refuses("held\n----\n", "a.txt:1:1: no pipeline runs yet");
  refuses("# A rule.\npipeline\nsourcs = 1\n----\n", "a.txt:3:1: unknown setting `sourcs`");

  const std::string start =
      "pipeline\nsources.s = { path = ['a', 'b'], time = 't' }\ntriggers.t.source = 's'\n----\n\n";
  refuses(start + "held\n", "a.txt:6: no line `----` ends this step");
  refuses(start + "held\n----\nkeys\n----\n", "a.txt:9: put a blank line between steps");
  refuses(start + "hold\n----\n", "a.txt:6:1: unknown word `hold`; did you mean `held`?");
  refuses(start + "held all\n----\n", "a.txt:6:6: unexpected `all`");
  refuses(start + "send s {}\n----\n", "a.txt:6:6: this source has several partitions");
  refuses(start + "send s[2] {}\n----\n", "a.txt:6:8: `2` is not a whole number from 0 to 1");
  refuses(start + "send s[0] {\n----\n", "a.txt:6:11: this `{` is not closed");
  refuses(start + "end s\nsend s[1] {}\n----\n", "a.txt:7:6: this partition has ended");
  refuses(start + "queue s[0] {}\nsend s[0] {}\n----\n", "a.txt:7:6: this partition has a backlog");
  refuses(start + "prune f\n----\n", "a.txt:6:7: unknown feature `f`");
}

}  // namespace
}  // namespace tidegate::testing
