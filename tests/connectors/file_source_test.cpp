#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <catch2/catch.hpp>
#include <random>

#include "connectors/source_reader.hpp"
#include "tests/support/file_input.hpp"

namespace tidegate {
namespace {

namespace fs = std::filesystem;
using namespace testing;
using Catch::Contains;

bool polls_readable(int descriptor) {
  pollfd ready{.fd = descriptor, .events = POLLIN};
  return ::poll(&ready, 1, 0) == 1;
}

class RedirectedInput {
 public:
  explicit RedirectedInput(int descriptor) {
    ::dup2(descriptor, STDIN_FILENO);
    ::close(descriptor);
  }
  ~RedirectedInput() {
    ::dup2(original_, STDIN_FILENO);
    ::close(original_);
  }

 private:
  int original_ = ::dup(STDIN_FILENO);
};

TEST_CASE("partitions come in the order given, a glob's sorted by name, each file once") {
  const Folder folder;
  for (const char* name : {"z[1]", "a9", "aB", "a10", "aa"}) folder.write(name, name);
  Input input(folder, {"z\\[1\\]", "a*", "a9"});
  Lines all;
  for (std::size_t at = 0; at < input.readers.size(); ++at) all.push_back(input.take(at).at(0));
  CHECK(all == Lines{"1 z[1]", "1 a10", "1 a9", "1 aB", "1 aa"});
}

TEST_CASE("no match, and a directory, are failures that name the source and the path") {
  const Folder folder;
  fs::create_directory(folder / "data");
  CHECK_THROWS_WITH(Input(folder, {"*.csv"}),
                    "source events: no file matches " + (folder / "*.csv").string());
  CHECK_THROWS_WITH(Input(folder, {"a.csv"}),
                    "source events: there is no file " + (folder / "a.csv").string());
  CHECK_THROWS_WITH(Input(folder, {"data"}), Contains("events") && Contains("data is a directory"));
}

TEST_CASE("more files than the soft limit can be read, and each is closed at its end") {
  const Folder folder;
  for (int number = 0; number < 300; ++number) folder.write(std::to_string(number), "1\n");
  const auto open_files = [] { return std::distance(fs::directory_iterator("/proc/self/fd"), {}); };
  const auto before = open_files();
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = 100;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  Input input(folder, {"*"});
  for (std::size_t at = 0; at < 300; ++at) REQUIRE(input.take(at) == Lines{"1 1"});
  CHECK(open_files() == before);
}

TEST_CASE("a pipe on standard input never blocks, and numbers on after a restart") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  const RedirectedInput redirected(ends[0]);
  const Folder folder;
  Input first(folder, {"-"}, following);
  CHECK(first.readers[0]->read(100).frames.empty());
  REQUIRE(::write(ends[1], "a\nb", 3) == 3);
  CHECK(first.readers[0]->available() == 3);
  CHECK(first.take() == Lines{"1 a"});
  CHECK((::fcntl(STDIN_FILENO, F_GETFL) & O_NONBLOCK) == 0);
  CHECK_FALSE(can_rewind_fully(first.readers[0]->cursor()));

  ReadOptions options = first.saved();
  options.resume[0].reported = {GENERATE(-1, 7)};
  Input second(folder, {"-"}, options);
  REQUIRE(::write(ends[1], "c", 1) == 1);
  ::close(ends[1]);
  CHECK(polls_readable(second.readers[0]->descriptor()));
  CHECK(lines_of(second.readers[0]->read(100)) ==
        Lines{options.resume[0].reported.value == 7 ? "8 c" : "2 c"});
  CHECK(second.readers[0]->ended());
}

TEST_CASE("standard input may be a regular file") {
  const Folder folder;
  folder.write("a", "a\nb");
  const RedirectedInput redirected(::open((folder / "a").c_str(), O_RDONLY));
  Input input(folder, {"-"});
  CHECK(input.readers[0]->available() == 3);
  CHECK(input.take() == Lines{"1 a", "2 b"});
}

TEST_CASE("a FIFO waits for its writer and ends with it") {
  const Folder folder;
  REQUIRE(::mkfifo((folder / "a.csv").c_str(), 0600) == 0);
  Input input(folder, {"a.csv"});
  CHECK(input.readers[0]->read(100).frames.empty());
  CHECK_FALSE(input.readers[0]->ended());
  folder.write("a.csv", "x\n1");
  CHECK(input.take() == Lines{R"(2 {"x":1})"});
}

TEST_CASE("a followed file wakes its source and holds back a half-written line") {
  const Folder folder;
  folder.write("a", "one\ntw");
  Input input(folder, {"a"}, following_durably);
  CHECK(input.take() == Lines{"1 one"});
  CHECK_FALSE(polls_readable(input.source->descriptor()));
  folder.append("a", "o\nhalf a line");
  CHECK(polls_readable(input.source->descriptor()));
  CHECK_FALSE(input.source->drain_events());
  CHECK(input.take() == Lines{"2 two"});

  // A writer that recovers from a crash drops its torn line.
  fs::resize_file(folder / "a", 8);
  folder.append("a", "three\n");
  CHECK(input.take() == Lines{"3 three"});
  CHECK_FALSE(input.readers[0]->ended());
}

TEST_CASE("in a copied project, saved partitions keep their numbers and new matches follow") {
  const Folder folder;
  folder.write("b.log", "b1");
  folder.write("c.log", "c1\n");
  const ReadOptions saved = after_reading(folder, {"*.log"});
  const Folder copy;
  copy.write("a.log", "a1\n");
  copy.write("b.log", "b1\nb2\n");
  copy.write("renamed.log", "c1\nc2\n");
  Input input(copy, {"*.log"}, saved);
  REQUIRE(input.readers.size() == 3);
  CHECK(input.take(0) == Lines{"2 b2"});
  CHECK(input.take(1) == Lines{"2 c2"});
  CHECK(input.take(2) == Lines{"1 a1"});
}

TEST_CASE("an input that no longer fits its cursor fails until it is back") {
  const Folder folder;
  const std::string start(10'000, '\n');
  folder.write("a", start + "one\n");
  const ReadOptions saved = after_reading(folder, {"a"});
  folder.write("a", start);
  CHECK_THROWS_WITH(Input(folder, {"a"}, saved),
                    Contains("/a was truncated") && Contains("Put the file back"));
  folder.write("a", start + "uno\ndos\n");
  CHECK_THROWS_WITH(Input(folder, {"a"}, saved), Contains("/a was replaced"));
  fs::remove(folder / "a");
  CHECK_THROWS_WITH(Input(folder, {"a"}, saved), Contains("/a is missing"));
  folder.write("b", "other\n");
  CHECK_THROWS_WITH(Input(folder, {"b"}, saved), Contains("/a is no longer among the source's paths"));
  folder.write("a", start + "one\ntwo\n");
  CHECK(Input(folder, {"a"}, saved).take() == Lines{"10002 two"});
}

TEST_CASE("a glob's match may be deleted once it has been read to its end") {
  const Folder folder;
  folder.write("a.log", "a1\na2\n");
  folder.write("b.log", "b1\n");
  Input unfinished(folder, {"*.log"});
  unfinished.readers[0]->read(3);
  const ReadOptions saved = after_reading(folder, {"*.log"});
  fs::remove(folder / "a.log");
  folder.append("b.log", "b2\n");
  CHECK_THROWS_WITH(Input(folder, {"*.log"}, unfinished.saved()), Contains("a.log is missing"));
  Input input(folder, {"*.log"}, saved);
  CHECK(input.readers.at(0)->ended());
  CHECK(input.take(1) == Lines{"2 b2"});

  folder.write("a.log", "new\n");
  Input later(folder, {"*.log"}, input.saved());
  CHECK(later.readers.at(0)->ended());
  CHECK(later.take(2) == Lines{"1 new"});
}

TEST_CASE("a rewind reaches the top of the current file, under the same positions") {
  const Folder folder;
  folder.write("a", "one\n");
  Input input(folder, {"a"}, following);
  input.take();
  CHECK(can_rewind_fully(input.readers[0]->cursor()));
  CHECK(describe_cursor(input.readers[0]->cursor()) ==
        (folder / "a").string() + ", after position 1 (byte 4)");
  folder.rename("a", "a.1");
  folder.write("a", "two\n");
  input.take();
  CHECK_FALSE(can_rewind_fully(input.readers[0]->cursor()));
  ReadOptions saved = input.saved();
  saved.resume[0].rewind = true;
  CHECK(Input(folder, {"a"}, saved).take() == Lines{"2 two"});
}

TEST_CASE("a damaged or newer cursor is refused") {
  CHECK_THROWS_WITH(describe_cursor(""), Contains("damaged"));
  CHECK_THROWS_WITH(describe_cursor("\xDD\xFF\xFF\xFF\xFF"), Contains("damaged"));
  CHECK_THROWS_WITH(describe_cursor("\x91\x02"), Contains("newer"));
}

TEST_CASE("however a file grows, a resume from every cursor gives the frames of one reading") {
  const std::string name = GENERATE("a.jsonl", "a.csv", "a.mpk");
  const Lines text{"1,2\n", "x,y\r\n", "\n", ",", "\"", "\"a\nb\",", std::string(30, 'w')};
  const Lines binary{"\x82\xA1x\x01\xA1y\x02", "\x82\xA1x\x03\xA1y\x04", "\x81", "\xC1", "\x9F",
                     std::string(30, 'w')};
  const Lines& pieces = name == "a.mpk" ? binary : text;
  const Folder folder;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    std::string bytes = name == "a.mpk" ? "" : "\xEF\xBB\xBFx,y\n";
    for (auto count = random() % 40; count > 0; --count) bytes += pieces[random() % pieces.size()];
    folder.write(name, bytes);
    const Lines expected = Input(folder, {name}, {.record_bytes = 40}).take();

    folder.write(name, "");
    ReadOptions options{.durable = true, .record_bytes = 40};
    Lines lines;
    CAPTURE(name, seed);
    for (std::size_t written = 0, turn = 0; true; ++turn) {
      REQUIRE(turn < 1000);
      const std::string more = bytes.substr(written, random() % 12);
      folder.append(name, more);
      written += more.size();
      options.follow = written < bytes.size();
      const Input input(folder, {name}, options);
      for (std::string& line : lines_of(input.readers[0]->read(1 + random() % 20))) lines.push_back(line);
      if (input.readers[0]->ended()) break;
      options.resume = input.saved().resume;
    }
    REQUIRE(lines == expected);
  }
}

}  // namespace
}  // namespace tidegate
