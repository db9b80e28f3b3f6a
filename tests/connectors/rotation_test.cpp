#include <catch2/catch.hpp>

#include "tests/support/file_input.hpp"

namespace tidegate {
namespace {

namespace fs = std::filesystem;
using namespace testing;
using Catch::Contains;

TEST_CASE("a renamed file is finished first, with what its writer still adds") {
  const Folder folder;
  folder.write("a.csv", "x\n1\n");
  Input input(folder, {"a.csv"}, following_durably);
  folder.rename("a.csv", "old");
  CHECK(input.take() == Lines{R"(2 {"x":1})"});
  CHECK(input.discover() == 0);
  folder.write("a.csv", "");
  CHECK(input.take().empty());
  folder.append("old", "2\n3");
  folder.append("a.csv", "y\n4\n");
  CHECK(input.take() == Lines{R"(3 {"x":2})", R"(4 {"x":3})", R"(6 {"y":4})"});
}

TEST_CASE("a file that came and went while the reader was behind is read") {
  const Folder folder;
  folder.write("a", "one\n");
  Input input(folder, {"a"}, following_durably);
  for (const char* text : {"two\n", "three\n"}) {
    fs::remove(folder / "a");
    folder.write("a", text);
    CHECK(input.source->drain_events());
  }
  CHECK(input.take() == Lines{"1 one", "2 two", "3 three"});
}

TEST_CASE("rotations that nobody saw are read in order, and are never new partitions") {
  const bool copying = GENERATE(false, true);
  const bool restart = GENERATE(false, true);
  const Lines patterns{GENERATE("a.log", "a.log*")};
  CAPTURE(copying, restart, patterns);
  const Folder folder;
  folder.write("a.log", "one\n");
  auto input = std::make_unique<Input>(folder, patterns, following_durably);
  CHECK(input->take() == Lines{"1 one"});
  const ReadOptions saved = input->saved();
  folder.append("a.log", "two\n");
  for (const char* text : {"three\n", "four\n"}) {
    if (fs::exists(folder / "a.log.1")) folder.rename("a.log.1", "a.log.2");
    copying ? folder.copy_and_truncate("a.log", "a.log.1") : folder.rename("a.log", "a.log.1");
    folder.append("a.log", text);
  }
  if (restart) input = std::make_unique<Input>(folder, patterns, saved);
  CHECK(input->discover() == 0);
  CHECK(input->take() == Lines{"2 two", "3 three", "4 four"});
  CHECK(input->discover() == 0);
  CHECK(input->readers.size() == 1);
  CHECK(Input(folder, patterns, input->saved()).readers.size() == 1);
}

TEST_CASE("a restart in the gap of a rotation takes no rotated file for a new partition") {
  const Folder folder;
  folder.write("a.log", "one\n");
  const ReadOptions saved = after_reading(folder, {"a.log*"});
  folder.rename("a.log", "a.log.2");
  folder.write("a.log.1", "two\n");
  Input input(folder, {"a.log*"}, saved);
  CHECK(input.readers.size() == 1);
  CHECK(input.take() == Lines{"2 two"});
}

TEST_CASE("a new match is a new partition, but a copy that rotation is making is not") {
  const Folder folder;
  folder.write("b.log", "one\n");
  Input input(folder, {"*.log"}, following_durably);
  folder.write("a.log", "other\n");
  folder.write("b-1.log", "one\n");
  CHECK(input.source->drain_events());
  CHECK(input.discover() == 1);
  CHECK(input.take(1) == Lines{"1 other"});
  folder.write("b.log", "two\n");
  CHECK(input.discover() == 0);
  CHECK(input.take() == Lines{"1 one", "2 two"});
}

TEST_CASE("a second copy-and-truncate is noticed while the first copy is being read") {
  const Folder folder;
  folder.write("a", "one\n");
  Input input(folder, {"a"}, following_durably);
  folder.copy_and_truncate("a", "a.1");
  CHECK(input.take() == Lines{"1 one"});
  folder.append("a", "two\n");
  folder.rename("a.1", "a.2");
  folder.copy_and_truncate("a", "a.1");
  folder.append("a", "and three\n");
  CHECK(input.take() == Lines{"2 two", "3 and three"});
}

TEST_CASE("a busy file that is copied, truncated and outgrown between two reads loses nothing") {
  const Folder folder;
  const std::string first(5000, 'a');
  const std::string last(9000, 'c');
  folder.write("a", first + "\n");
  Input input(folder, {"a"}, following_durably);
  CHECK(input.take().size() == 1);
  folder.append("a", "two\n");
  folder.copy_and_truncate("a", "a.1");
  folder.append("a", last + "\n");
  // Unlike `take`, this does not first ask how much there is.
  CHECK(lines_of(input.readers[0]->read(100)) == Lines{"2 two"});
  CHECK(input.take() == Lines{"3 " + last});
}

TEST_CASE("lines that were read between rotation's copy and its truncation are no failure") {
  const Folder folder;
  folder.write("a", "one\ntwo\n");
  Input input(folder, {"a"}, following_durably);
  input.take();
  folder.write("a.1", "one\n");
  folder.write("a", "three\n");
  CHECK(input.take() == Lines{"3 three"});
}

TEST_CASE("a file that is rewritten with no copy starts over, or fails if state is kept") {
  const std::string text = GENERATE("2", "two", "twenty-two");
  const Folder folder;
  folder.write("a", "one\n");
  Input lenient(folder, {"a"}, following);
  Input durable(folder, {"a"}, following_durably);
  lenient.take();
  durable.take();
  folder.write("a", text + "\n");
  CHECK(lenient.take() == Lines{"2 " + text});
  CHECK_THROWS_WITH(durable.take(), Contains("/a was truncated or rewritten after position 1"));
}

TEST_CASE("a longer copy that is put in a file's place goes on where the file was") {
  const Folder folder;
  folder.write("a", "one\n");
  Input input(folder, {"a"}, following_durably);
  input.take();
  folder.write("next", "one\ntwo\n");
  folder.rename("next", "a");
  CHECK(input.take() == Lines{"2 two"});
}

TEST_CASE("a file rotated when only its header had been read is told from its successor") {
  const Folder folder;
  folder.write("a.csv", "x\n");
  const ReadOptions saved = after_reading(folder, {"a.csv"});
  folder.append("a.csv", "1\n");
  folder.rename("a.csv", "a.csv.1");
  folder.write("a.csv", "x\n2\n");
  CHECK(Input(folder, {"a.csv"}, saved).take() == Lines{R"(2 {"x":1})", R"(4 {"x":2})"});
}

}  // namespace
}  // namespace tidegate
