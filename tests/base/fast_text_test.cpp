#include <fmt/chrono.h>
#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <random>
#include <string>
#include <vector>

#include "base/fast_text.hpp"
#include "base/field_reader.hpp"
#include "base/json_text.hpp"
#include "base/record_layout.hpp"
#include "base/time_text.hpp"

namespace tidegate {
namespace {

using Texts = std::vector<std::string>;

/// Each `#` stands for a value.
const Texts layouts{R"({"a":#,"b":#,"a_name_longer_than_two_words":#})",
                    R"({ "a" : # , "n" : {"x":#,"y":[#,#]} })",
                    R"({"b":#,"a":#,"a":#})",
                    R"({"n.x":#,"é":#})",
                    R"({"whole":{"x":#},"a":#})",
                    R"({"a":#})",
                    "{}"};
const Texts values{
    "0",     "-0",   "7",     "12345678",     "1234567890123456",        "-1.5",     "1e9", "2.50E-3", "true",
    "false", "null", R"("")", R"("1234567")", R"("a, b: {c} and more")", R"("é€😀")"};
const Texts odd_values{"01",        "1.",          ".5",      "-",      "1e",       "1e+",
                       "+1",        "tru",         "nulll",   "",       "[1]",      R"({"x":1})",
                       R"("a\"b")", R"("\u0041")", R"("\x")", "\"\t\"", "\"\xC3\"", "\"\xED\xA0\x80\"",
                       "\"",        "1 "};

Texts outcome_of(FieldReader& reader, const std::string& json, const std::string& after) {
  const auto fields = reader.want_all({"a", "b", "n.x", "é", "whole", "a_name_longer_than_two_words"});
  const Bytes padded(json + after);
  const char* fault = reader.read(padded.view().substr(0, json.size()));
  Texts outcome{fault == nullptr ? "" : fault};
  for (const FieldId field : fields) outcome.emplace_back(reader[field]);
  outcome.emplace_back(fault == nullptr && reader.has_escapes() ? "escapes" : "");
  return outcome;
}

TEST_CASE("a reader that knows layouts reads every record as a new reader does") {
  std::mt19937 random(GENERATE(1U, 2U));
  const auto any = [&](const Texts& texts) { return texts[random() % texts.size()]; };
  FieldReader practised(FieldReader::Origin::outside);
  std::string layout = any(layouts);
  for (int record = 0; record < 4000; ++record) {
    if (random() % 100 == 0) layout = any(layouts);
    std::string json;
    for (const char byte : random() % 10 == 0 ? any(layouts) : layout)
      json += byte == '#' ? any(random() % 12 == 0 ? odd_values : values) : std::string(1, byte);
    if (random() % 8 == 0) json[random() % json.size()] = static_cast<char>(random());
    if (random() % 16 == 0) json.resize(random() % json.size());
    if (random() % 16 == 0) json += any({" ", "}", "1"});
    // What follows a record must not count as a part of it.
    const std::string after = any({"\n{", "\"}", "}", "1234567890123456789"});
    FieldReader fresh(FieldReader::Origin::outside);
    INFO(json);
    REQUIRE(outcome_of(practised, json, after) == outcome_of(fresh, json, after));
  }
}

TEST_CASE("a layout takes any scalars without escapes") {
  const std::string_view example = R"({"a":1,"b":2})";
  const std::vector<RecordLayout::Scalar> scalars{{example.substr(5, 1), 1}, {example.substr(11, 1), 0}};
  const RecordLayout layout(example, scalars);
  for (const std::string& value : values) {
    const Bytes json(fmt::format(R"({{"a":{0},"b":{0}}})", value));
    std::array<std::string_view, 2> fields;
    REQUIRE(layout.read(json.view(), fields.data()));
    CHECK(fields[1] == (value == "null" ? "" : value));
  }
}

TEST_CASE("integers and times are written and read as the libraries do it") {
  std::mt19937_64 random(1);
  const TimeReader reader({.unit = Duration{1}});
  for (int turn = 0; turn < 20'000; ++turn) {
    std::int64_t number = static_cast<std::int64_t>(random()) >> (1 + random() % 63);
    number -= number % std::array<std::int64_t, 4>{1, 1000, 1'000'000, 1'000'000'000}[random() % 4];
    Bytes digits;
    append_integer(digits, number);
    REQUIRE(digits.view() == std::to_string(number));
    if (number >= 0) REQUIRE(reader.read(digits.view()) == EventTime{number});

    const auto seconds = std::chrono::floor<std::chrono::seconds>(Duration{number});
    std::string fraction = fmt::format(".{:09}", (Duration{number} - seconds).count());
    while (fraction.ends_with("000")) fraction.resize(fraction.size() - 3);
    REQUIRE(format_time({number}) ==
            fmt::format("{:%FT%T}{}Z", fmt::gmtime(seconds.count()), fraction == "." ? "" : fraction));
  }
}

TEST_CASE("integers are written whole on both sides of each power of ten and of two") {
  for (const std::int64_t base : {2, 10}) {
    for (std::int64_t power = 1; power < 1'000'000'000'000; power *= base) {
      for (const std::int64_t number : {power - 1, power, power + 1}) {
        Bytes digits;
        append_integer(digits, number);
        REQUIRE(digits.view() == std::to_string(number));
      }
    }
  }
}

TEST_CASE("a count of any length reads as the same time as with a decimal point") {
  const TimeReader reader(GENERATE(TimeRules{}, TimeRules{.unit = std::chrono::seconds{1}},
                                   TimeRules{.unit = std::chrono::milliseconds{1}}));
  for (const std::string start :
       {"1", "17", "9214646399999999", "92146464", "9223372036854775", "9223372037", "9"}) {
    for (std::size_t digits = 1; digits <= 19; ++digits) {
      const std::string count = (start + std::string(19, '0')).substr(0, digits);
      INFO(count);
      REQUIRE(reader.read(count) == reader.read(count + ".0"));
    }
  }
}

TEST_CASE("one writer gives the right day after any other, up to both ends of time") {
  const std::vector<std::pair<std::int64_t, std::string>> times{
      {EventTime::min().nanos + 1, "1677-09-21T00:12:43.145224193Z"},
      {EventTime::max().nanos - 1, "2262-04-11T23:47:16.854775806Z"},
      {-1, "1969-12-31T23:59:59.999999999Z"},
      {0, "1970-01-01T00:00:00Z"},
      {86'400'000'000'000, "1970-01-02T00:00:00Z"}};
  for (const auto& before : times) {
    for (const auto& [nanos, text] : times) {
      format_time({before.first});
      REQUIRE(format_time({nanos}) == text);
    }
  }
}

TEST_CASE("short texts of every length are copied and compared whole") {
  std::string text;
  for (char byte = '0'; text.size() < 70; text += byte++) {
    std::string copy(text.size() + 2, '-');
    copy_text(copy.data() + 1, text);
    REQUIRE(copy == fmt::format("-{}-", text));
    REQUIRE(same_text(text, std::string(text)));
    for (std::size_t at = 0; at < text.size(); ++at)
      REQUIRE_FALSE(same_text(text, std::string(text).replace(at, 1, "-")));
  }
}

}  // namespace
}  // namespace tidegate
