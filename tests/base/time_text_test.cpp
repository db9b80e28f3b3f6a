#include "base/time_text.hpp"

#include <absl/time/time.h>

#include <catch2/catch.hpp>
#include <random>

using namespace tidegate;
using namespace std::chrono_literals;
using Catch::Contains;

namespace {

std::string read(std::string_view text, const TimeRules& rules = {}) {
  const auto time = TimeReader(rules).read(text);
  return time ? format_time(*time) : "refused";
}

void check_all(std::initializer_list<const char*> texts, const std::string& expected,
               const TimeRules& rules = {}) {
  for (const char* text : texts) {
    CAPTURE(text);
    CHECK(read(text, rules) == expected);
  }
}

}  // namespace

TEST_CASE("One instant reads the same in every spelling") {
  check_all({"2026-01-01T00:00:00Z",
             "2026-01-01t00:00:00z",
             "2026-01-01 00:00:00",
             "2026-01-01T00:00",
             "2026-01-01",
             "20260101T000000Z",
             "20260101T0200+02",
             "2026-01-01T02:00:00+0200",
             "2025-12-31T18:30-05:30",
             "2026-01-01 02:00:00 +02:00",
             "2026-01-01 00:00:00 UTC",
             "2025-12-31T24:00:00Z",
             "2025-12-31T23:59:60.5Z",
             " 2026-01-01 ",
             "1767225600",
             "1767225600000",
             "1767225600000000",
             "1767225600000000000",
             "1767225600.0",
             "1.7672256e9",
             "1.7672256E+12",
             "17672256000e-1"},
            "2026-01-01T00:00:00Z");
}

TEST_CASE("Fractions are exact to the nanosecond and round towards the past") {
  check_all({"2026-01-01T00:00:00.123456789Z", "2026-01-01T00:00:00,1234567899999", "1767225600.123456789",
             "1767225600123.4567899", "1767225600123456789", "1.767225600123456789e18"},
            "2026-01-01T00:00:00.123456789Z");
  check_all({"-0.0000000001", "-1e-9", "1969-12-31T23:59:59.9999999999Z"}, "1969-12-31T23:59:59.999999999Z",
            {.unit = 1s});
  CHECK(read("1767225600.5") == "2026-01-01T00:00:00.500Z");
  CHECK(read("1767225600.0009") == "2026-01-01T00:00:00.000900Z");
}

TEST_CASE("Times that do not exist or do not fit are refused") {
  check_all({"",
             "-",
             "null",
             "true",
             "2026-02-29",
             "2026-04-31T00:00Z",
             "2026-13-01",
             "2026-00-10",
             "2026-0101",
             "2026-01-01T",
             "2026-01-01T24:00:01",
             "2026-01-01T10:60",
             "2026-01-01T10:00:61",
             "2026-01-01T10:00:00.",
             "2026-01-01T10:00.5",
             "2026-01-01T10:00+24:00",
             "2026-01-01T10:00+02:",
             "2026-01-01T10:00Zx",
             "2026-01-01 10:00 EST",
             "2262-04-12",
             "1677-09-20",
             "1e400",
             "1e",
             "12.",
             "0x10",
             "9223372037",
             "99999999999999999999999999999999999999999"},
            "refused", {.unit = 1s});
  check_all({"9223372036854775807", "-9223372036854775808"}, "refused", {.unit = 1ns});
  CHECK(read("2024-02-29") == "2024-02-29T00:00:00Z");
  CHECK_THAT(TimeReader({}).explain("9999-01-01"), Contains("1677 to 2262"));
  CHECK_THAT(TimeReader({}).explain("1/2/2026"), Contains("`time_format`"));
}

TEST_CASE("A count needs a unit unless one puts it between 2001 and 2262") {
  check_all({"0", "42", "999999999", "999999999.9", "9214646400", "17672256000", "-1767225600", "20260101"},
            "refused");
  CHECK_THAT(TimeReader({}).explain("42"), Contains("`time_unit`"));
  CHECK(read("1000000000") == "2001-09-09T01:46:40Z");
  CHECK(read("9214646399999") == "2261-12-31T23:59:59.999Z");
  CHECK(read("0", {.unit = 1s}) == "1970-01-01T00:00:00Z");
  CHECK(read("1767225600", {.unit = 1ms}) == "1970-01-21T10:53:45.600Z");
  CHECK(read("-1500", {.unit = 1us}) == "1969-12-31T23:59:59.998500Z");
}

TEST_CASE("A zone applies only to dates that have no offset") {
  const TimeRules new_york{.zone = "America/New_York"};
  check_all({"2026-01-01 07:00", "2026-01-01T12:00Z", "1767268800"}, "2026-01-01T12:00:00Z", new_york);
  CHECK(read("2026-07-01 08:00", new_york) == "2026-07-01T12:00:00Z");
  CHECK(read("2026-11-01 01:30", new_york) == "2026-11-01T05:30:00Z");
  CHECK(read("2026-03-08 02:30", new_york) == "2026-03-08T07:30:00Z");
  CHECK(read("2026-01-01 05:30", {.zone = "+05:30"}) == "2026-01-01T00:00:00Z");
  CHECK(read("2026-01-01", {.zone = "UTC-8"}) == "2026-01-01T08:00:00Z");
  for (const char* zone : {"Mars/Olympus", "localtime", "/etc/localtime", "+25:00"}) {
    CHECK_THROWS_AS(TimeReader({.zone = zone}), std::invalid_argument);
  }
}

TEST_CASE("A format comes first, and other spellings still read") {
  check_all(
      {"01/02/2026 15:04:05.25", "1/2/2026 15:04:05.250000", "2026-02-01T15:04:05.25Z", "1769958245250"},
      "2026-02-01T15:04:05.250Z", {.format = "%d/%m/%Y %H:%M:%S.%f"});
  for (const auto& [format, text] : std::initializer_list<std::pair<const char*, const char*>>{
           {"%Y%m%d%H", "2026020100"},
           {"%F %T.%f", "2026-02-01 00:00:00"},
           {"%d/%b/%Y:%T %z", "01/Feb/2026:01:00:00 +0100"},
           {"%a, %e %B %y %I:%M %p %Z", "Sun,  1 February 26 12:00 AM GMT"},
           {"%Y.%j", "2026.032"},
           {"%-m/%-d/%Y 100%%", "2/1/2026 100%"},
           {"@%s", "@1769904000"}}) {
    check_all({text}, "2026-02-01T00:00:00Z", {.format = format});
  }
  CHECK(read("2/1/26 1:05 pm", {.format = "%D %I:%M %p", .zone = "Asia/Tokyo"}) == "2026-02-01T04:05:00Z");
  CHECK(read("2026134510", {.format = "%Y%m%d%H"}) == "refused");
  CHECK(read("2026.366", {.format = "%Y.%j"}) == "refused");
  CHECK(read("2026-02-01 10:00 EST", {.format = "%F %R %Z"}) == "refused");
  for (const char* format : {"%H:%M", "%F %Q", "%F %", "%F %I:%M", "yyyy-MM-dd"}) {
    CHECK_THROWS_AS(TimeReader({.format = format}), std::invalid_argument);
  }
}

TEST_CASE("Any time is written as Abseil writes it, and reads back the same") {
  std::mt19937_64 random(1);
  const TimeReader reader({.unit = 1ns});
  std::vector<EventTime> times = {EventTime{EventTime::min().nanos + 1},
                                  EventTime{EventTime::max().nanos - 1}};
  while (times.size() < 2000) times.push_back({static_cast<std::int64_t>(random() | 1U)});
  for (const EventTime time : times) {
    const std::string text = format_time(time);
    REQUIRE(text ==
            absl::FormatTime("%Y-%m-%dT%H:%M:%E9SZ", absl::FromUnixNanos(time.nanos), absl::UTCTimeZone()));
    REQUIRE(reader.read(text) == time);
    REQUIRE(reader.read(std::to_string(time.nanos)) == time);
  }
}

TEST_CASE("Durations read exactly and are written back") {
  CHECK(parse_duration("250ms") == 250ms);
  CHECK(parse_duration("1.5s") == 1500ms);
  CHECK(parse_duration("1h 30m") == 90min);
  CHECK(parse_duration("7d") == 168h);
  for (const char* text : {"0s", "-1ns", "1h30m", "2d3h4m5s6ms7us8ns"}) {
    CHECK(format_duration(parse_duration(text).value_or(forever)) == text);
  }
  for (const char* text :
       {"", "-", "5", "s", "1.s", "1h30", "1M", "1sec", "1s-1ms", "0.5ns", "200000d", "never"}) {
    CAPTURE(text);
    CHECK_FALSE(parse_duration(text));
  }
}
