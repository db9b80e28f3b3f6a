#include <sys/resource.h>

#include <catch2/catch.hpp>
#include <random>
#include <string>
#include <vector>

#include "base/failure.hpp"
#include "formats/framer.hpp"
#include "formats/input_formats.hpp"
#include "formats/spelled_number.hpp"
#include "tests/support/decoded.hpp"

namespace tidegate {
namespace {

using namespace std::string_literals;
using Lines = std::vector<std::string>;

/// Gives `POSITION JSON` for a record and `POSITION! RAW` for a reject, and keeps the reasons apart.
struct Feeder {
  explicit Feeder(Format format, std::size_t limit = 1U << 20U) : Feeder(Framing{format, "input", limit}) {}
  explicit Feeder(Framing how) : framing(std::move(how)), framer(make_framer(framing)) {}

  Feeder& feed(std::string_view bytes, bool last) {
    held.append(bytes);
    const Chunk chunk = testing::decoded(framer->frame(held, last));
    for (const Frame& frame : chunk.frames) {
      const bool rejected = frame.reject_reason.size > 0;
      lines.push_back(std::to_string(frame.position.value) + (rejected ? "! " : " ") +
                      std::string(chunk.bytes[frame.text]));
      if (rejected) reasons.emplace_back(chunk.bytes[frame.reject_reason]);
    }
    return *this;
  }

  Framing framing;
  std::unique_ptr<Framer> framer;
  Bytes held;
  Lines lines;
  Lines reasons;
};

Lines framed(Format format, std::string_view bytes, std::size_t limit = 1U << 20U) {
  return Feeder(format, limit).feed(bytes, true).lines;
}

std::string repeat(const std::string& text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

std::string str(const std::string& text) {
  return static_cast<char>(0xA0 + text.size()) + text;
}

std::string record(char id) {
  return "\x82" + str("id") + id + str("ts") + "\x07";
}

std::string json_of_value(const std::string& value) {
  const std::string line = framed(Format::msgpack, "\x81" + str("v") + value).at(0);
  return line.starts_with("1 ") ? line.substr(7, line.size() - 8) : "rejected";
}

TEST_CASE("a CSV line may end in two carriage returns") {
  CHECK(framed(Format::csv, "a,b\r\r\n1,2\r\r\n3,\"4\"\r\r\n") ==
        Lines{R"(2 {"a":1,"b":2})", R"(3 {"a":3,"b":4})"});
}

TEST_CASE("the extension chooses the format, in any case") {
  CHECK(format_by_extension("/a/b.CSV") == Format::csv);
  CHECK(format_by_extension("b.tsv") == Format::csv);
  CHECK(format_by_extension("b.Mpk") == Format::msgpack);
  CHECK(format_by_extension("b.msgpack") == Format::msgpack);
  CHECK(format_by_extension("a.csv/b.ndjson") == Format::jsonl);
  CHECK(format_by_extension("-") == Format::jsonl);
}

TEST_CASE("JSONL is trimmed, and its blank lines are counted") {
  CHECK(framed(Format::jsonl, "\xEF\xBB\xBF{}\r\n\n \t\r\n  [1] \n2") == Lines{"1 {}", "4 [1]", "5 2"});
}

TEST_CASE("a line with no line break waits for the end, and counts once if the break comes after all") {
  Feeder feeder(Format::jsonl);
  CHECK(feeder.feed("1\n2", false).lines == Lines{"1 1"});
  CHECK(feeder.feed("", true).lines == Lines{"1 1", "2 2"});
  CHECK(feeder.feed("\r\n3\n", false).lines == Lines{"1 1", "2 2", "3 3"});
}

TEST_CASE("a line over the limit is rejected without being held") {
  const Format format = GENERATE(Format::jsonl, Format::csv);
  Feeder feeder(format, 1000);
  feeder.feed("a\n", false);
  for (int turn = 0; turn < 100; ++turn) REQUIRE(feeder.feed(repeat("x", 300), false).held.size() <= 1000);
  feeder.feed("\n5\n", true);
  CHECK(feeder.lines.end()[-2] == "2! " + repeat("x", 200));
  CHECK(feeder.lines.back() == (format == Format::csv ? R"(3 {"a":5})" : "3 5"));
  CHECK_THAT(feeder.reasons.at(0), Catch::Contains("longer than 1000 bytes"));
}

TEST_CASE("CSV cells become nulls, numbers and text") {
  CHECK(framed(Format::csv,
               "\xEF\xBB\xBF"
               "a,b,c\r\n,1.50,007\r\n\r\n\"x,\"\"y\"\"\",\"2\r\n3\",\"\"\r\n-1e3, 4,é") ==
        Lines{R"(2 {"a":null,"b":1.50,"c":"007"})", R"(4 {"a":"x,\"y\"","b":"2\r\n3","c":null})",
              R"(6 {"a":-1e3,"b":" 4","c":"é"})"});
}

TEST_CASE("the CSV header shows the delimiter") {
  CHECK(framed(Format::csv, "a;\"b,c,d\"\n1,5;2\n") == Lines{R"(2 {"a":1.5,"b,c,d":2})"});
  CHECK(framed(Format::csv, "\na\tb,c\n1\t2\n") == Lines{R"(3 {"a":1,"b,c":2})"});
}

TEST_CASE("a JSON document gives the same records however its bytes are split") {
  const std::string text =
      "\xEF\xBB\xBF[\n  {\n \"a\": \"} \\\" {\",\n \"b\": [ {\"c\": 1} ] },\n 7, {\"a\": 1 2},\n {\"a\": "
      "3,\n {\"a\": 4}\n]\n[{}";
  const Lines wanted{R"(1 {"a":"} \" {","b":[{"c":1}]})",
                     "2! 7",
                     R"(3 {"a":1 2})",
                     R"(4 {"a":3,)",
                     R"(5 {"a":4})",
                     "6 {}",
                     "7! "};
  CHECK(framed(Format::jsonl, text) == wanted);
  Feeder split(Format::jsonl);
  for (const char& byte : text) {
    split.feed({&byte, 1}, false);
    split.framer = make_framer(split.framing, split.framer->state());
  }
  CHECK(split.feed("", true).lines == wanted);
  CHECK_THAT(split.reasons.back(), Catch::Contains("cut off"));
}

TEST_CASE("a broken first line does not make JSONL a document") {
  CHECK(framed(Format::jsonl, "{\"a\":1,\n\n{}\n") == Lines{R"(1 {"a":1,)", "3 {}"});
  CHECK(framed(Format::jsonl, "[1]\n\n{}\n") == Lines{"1 [1]", "3 {}"});
}

TEST_CASE("a spelled number is read only where its marks fit") {
  CHECK(read_spelled_number("-1.234.567,5", ',') == "-1234567.5");
  CHECK(read_spelled_number("1\u00A0234,5", ',') == "1234.5");
  CHECK(read_spelled_number("\u22121'234.5", '.') == "-1234.5");
  CHECK(read_spelled_number("1,5e3", ',') == "1.5e3");
  for (const char* text : {"1,5", "1,2345", "1234,567", "0,125", "1,234 567", "1.", "007", "$5", ""}) {
    CHECK_FALSE(read_spelled_number(text, '.'));
  }
  CHECK_FALSE(read_spelled_number("1.5", ','));
}

TEST_CASE("a CSV number with a minus sign or a no-break space is read, or a warning says why not") {
  const std::string delimiter = GENERATE(",", ";");
  const auto [cell, decimal, json, warning] = GENERATE(table<std::string, char, std::string, std::string>({
      {"\u22125", '\0', "-5", ""},
      {"\u22121.5", '.', "-1.5", ""},
      {"\u22121.234", '\0', "-1.234", ""},
      {"\u22121.234", ',', "-1234", ""},
      {"1\u00A0234", '\0', "1234", ""},
      {"\u22121\u202F234.5", '\0', "-1234.5", ""},
      {"\u22121.5", ',', "", "since decimal"},
      {"12\u00A034", '\0', "", "no-break space"},
      {"12\u202F", '\0', "", "no-break space"},
      {"5\u2212", '\0', "", "U+2212"},
      {"5\u00A0kg", '\0', "", ""},
      {"\u2212", '\0', "", ""},
  }));
  std::string said;
  Framing framing{Format::csv, "input"};
  framing.source.time = "v";
  framing.source.fields = {{"k", NamedField::Use::key}, {"v", NamedField::Use::value}};
  framing.source.text.decimal = decimal;
  framing.warn = [&](const std::string& text) { said += text; };
  const std::string quoted = '"' + cell + '"';
  CHECK(Feeder(framing).feed("k" + delimiter + "v\n" + cell + delimiter + cell, true).lines ==
        Lines{R"(2 {"k":)" + quoted + R"(,"v":)" + (json.empty() ? quoted : json) + "}"});
  CHECK(said.empty() == warning.empty());
  CHECK_THAT(said, Catch::Contains(warning));
}

TEST_CASE("a decimal comma casts doubt on a point after a minus sign") {
  std::string said;
  Framing framing{Format::csv, "input"};
  framing.warn = [&](const std::string& text) { said += text; };
  CHECK(Feeder(framing).feed("a;b\n\u22121.234;0,5\n", true).lines == Lines{R"(2 {"a":-1.234,"b":0.5})"});
  CHECK_THAT(said, Catch::Contains("whose point is read as a decimal mark"));
}

TEST_CASE("a bad CSV row is rejected alone") {
  const std::string bad = GENERATE("1", "1,2,3", "é,\xFF", "1,5\" disk", "1,\"open", "\"a\"b,2", "\"open,2");
  CHECK(framed(Format::csv, "a,b\n" + bad + "\n3,4\n5,\"six\"\n") ==
        Lines{"2! " + bad, R"(3 {"a":3,"b":4})", R"(4 {"a":5,"b":"six"})"});
  CHECK(framed(Format::csv, "a,b\n" + bad + "\n3,4") == Lines{"2! " + bad, R"(3 {"a":3,"b":4})"});
}

TEST_CASE("two bad quotes do not swallow the rows between them") {
  CHECK(framed(Format::csv, "a,b\n\"1,2\n3,4\n5,6\"\n") ==
        Lines{"2! \"1,2", R"(3 {"a":3,"b":4})", "4! 5,6\""});
  CHECK(framed(Format::csv, "a,b\n1,2,\"x\ny\"\n3,4\n") == Lines{"2! 1,2,\"x\ny\"", R"(4 {"a":3,"b":4})"});
}

TEST_CASE("an unclosed quote does not hold back a growing file for long") {
  Feeder feeder(Format::csv);
  CHECK(feeder.feed("a,b\n1,\"open\n" + repeat("3,4\n", 31), false).lines.empty());
  CHECK(feeder.feed("3,4\n", false).lines.size() == 33);
}

TEST_CASE("a CSV header that cannot be used is a failure") {
  CHECK_THROWS_WITH(framed(Format::csv, "a,b,a\n"),
                    "input: cannot use the CSV header: it names the column \"a\" twice; rename one");
  CHECK_THROWS_AS(framed(Format::csv, "a,\"b\n1,2\n"), Failure);
  CHECK(framed(Format::csv, ",a,\n1,2,3\n") == Lines{R"(2 {"":1,"a":2,"column_3":3})"});
}

TEST_CASE("a CSV header over the limit is refused without being split into cells") {
  const auto peak_megabytes = [] {
    rusage usage{};
    ::getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024;
  };
  Framing framing{Format::csv, "input"};
  framing.source.time = "ts";
  framing.source.fields = {{"ts"}};
  Feeder feeder(framing);
  feeder.held.append(GENERATE("ts", "A title\nts") + std::string(framing.record_bytes, ','));
  const auto before = peak_megabytes();
  CHECK_THROWS_WITH(feeder.feed("", false), Catch::Contains("CSV header: the record is longer than"));
  CHECK(peak_megabytes() - before < 100);
}

TEST_CASE("msgpack values become JSON") {
  CHECK(json_of_value("\xCF" + repeat("\xFF", 8)) == "18446744073709551615");
  CHECK(json_of_value("\xD3\x80" + std::string(7, '\0')) == "-9223372036854775808");
  CHECK(json_of_value("\xCA\x3D\xCC\xCC\xCD") == "0.1");
  CHECK(json_of_value("\xCB\x3F\xB9\x99\x99\x99\x99\x99\x9A") == "0.1");
  CHECK(json_of_value("\xCA\x7F\xC0\0\0"s) == "null");
  CHECK(json_of_value("\xC4\x02hi") == "\"hi\"");
  CHECK(json_of_value("\xC4\x02\xFF\xFE") == "\"//4=\"");
  CHECK(json_of_value("\x95\xC0\xC3\x90\x80" + str("\",\n")) == R"([null,true,[],{},"\",\n"])");
  CHECK(json_of_value("\x82\x05\xC2\xFF\xA0") == R"({"5":false,"-1":""})");
  CHECK(json_of_value("\xD6\xFF\0\0\0\x3C"s) == "\"1970-01-01T00:01:00Z\"");
  CHECK(json_of_value("\xD7\xFF\0\0\0\x04\0\0\0\x02"s) == "\"1970-01-01T00:00:02.000000001Z\"");
  CHECK(json_of_value("\xC7\x0C\xFF\0\0\0\0"s + repeat("\xFF", 8)) == "\"1969-12-31T23:59:59Z\"");
  CHECK(json_of_value("\xC7\x0C\xFF\0\0\0\0"s + repeat("\x7F", 8)) == "rejected");
}

TEST_CASE("a bad msgpack record is rejected alone") {
  const auto [bad, reason] = GENERATE(table<std::string, std::string>({
      {"\x92\x01\x02", "not a msgpack map"},
      {"\xC1\xC1\x01", "starts no value"},
      {"\x82" + str("id") + "\x09", "cut-off"},
      {"\x82" + str("id") +
           "\xA9"
           "ab",
       "not UTF-8"},
      {"\x82" + str("in") + "\x81" + str("id") + "\x09" + "\xC1", "starts no value"},
      {"\x81" + str("id") + "\xDB\xFF\xFF\xFF\xFF", "longer than"},
      {"\x81" + str("id") + "\xDD\xFF\xFF\xFF\xFF", "longer than"},
      {"\xDF\xFF\xFF\xFF\xFF", "longer than"},
      {"\x81" + str("id") + "\xDA\x03\x00"s, "cut off"},
      {"\x81" + str("id") + "\xDA\x10\x00"s + repeat("x", 4096), "longer than"},
      {"\x81" + str("id") + "\xDC\x01\x00"s + repeat(record(9), 256), "longer than"},
      {repeat("\x81\x01", 100'000) + record(9), "nested"},
  }));
  Feeder feeder(Format::msgpack, 2000);
  feeder.feed(record(1) + bad + record(3) + record(4), true);
  REQUIRE(feeder.lines.size() == 4);
  CHECK(feeder.lines[1].starts_with("2! "));
  CHECK_THAT(feeder.reasons.at(0), Catch::Contains(reason));
  CHECK(feeder.lines[2] == R"(3 {"id":3,"ts":7})");
  CHECK(feeder.lines[3] == R"(4 {"id":4,"ts":7})");
}

TEST_CASE("any split of the bytes, with a new framer after each piece, gives the same frames") {
  const Format format = GENERATE(Format::jsonl, Format::csv, Format::msgpack);
  const Lines text{"1,2\n",     "x,y\r\n", "\n", "\r", ",",    "\"",
                   "\"a\nb\",", "\"\"",    " ",  "é",  "\xFF", repeat("w", 30)};
  const Lines objects{"{\"a\":1}", "{\"a\":{}}", "{}", "{", "}", "\"",
                      "\\",        "\n",         "\r", " ", ":", repeat("w", 30)};
  const Lines binary{record(1), record(2),  record(3), "\x81", "\x92", "\xC1", "\xDC\0\x09"s,  "\xD9",
                     "\xDB",    "\xD6\xFF", str("id"), "\x01", "\xCB", "\xC7", repeat("w", 30)};
  for (unsigned seed = 0; seed < 1500; ++seed) {
    const Lines& pieces = format == Format::msgpack                  ? binary
                          : format == Format::jsonl && seed % 3 != 0 ? objects
                                                                     : text;
    std::mt19937 random(seed);
    std::string bytes = format == Format::msgpack ? "" : seed % 2 == 0 ? "a,b\n" : "\xEF\xBB\xBF\"a\",b\r\n";
    for (auto count = random() % 40; count > 0; --count) bytes += pieces[random() % pieces.size()];
    const std::size_t limit = 20 + random() % 80;

    Feeder whole(format, limit);
    whole.feed(bytes, true);
    Feeder split(format, limit);
    for (std::size_t at = 0, size = 0; at < bytes.size(); at += size) {
      size = 1 + random() % (1 + seed % 20);
      split.feed(std::string_view(bytes).substr(at, size), false);
      split.framer = make_framer(split.framing, split.framer->state());
    }
    CAPTURE(seed, format);
    REQUIRE(split.feed("", true).held.empty());
    REQUIRE(split.lines == whole.lines);
    REQUIRE(split.reasons == whole.reasons);
    REQUIRE(split.framer->state().next == whole.framer->state().next);
  }
}

}  // namespace
}  // namespace tidegate
