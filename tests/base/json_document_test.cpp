#include <catch2/catch.hpp>
#include <limits>
#include <map>

#include "base/failure.hpp"
#include "base/json.hpp"

namespace tidegate {
namespace {

using namespace std::string_literals;

TEST_CASE("a JSON document is written on one line, with its members in the order given") {
  const std::map<std::string, int> sizes{{"a", 1}, {"b", 2}};
  Json document = Json::object({{"z", "text"},
                                {"yes", true},
                                {"none", nullptr},
                                {"absent", std::optional<int>()},
                                {"present", std::optional("x"s)},
                                {"blank", Json::string_or_null("")},
                                {"sizes", Json::object_of(sizes)},
                                {"empty", Json::array().push_back(Json::object()).push_back(Json::array())}});
  document.add("doubled", Json::array(std::vector{1, 2}, [](int number) { return 2 * number; }));
  CHECK(document.dump() == R"({"z":"text","yes":true,"none":null,"absent":null,"present":"x","blank":null,)"
                           R"("sizes":{"a":1,"b":2},"empty":[{},[]],"doubled":[2,4]})");
}

TEST_CASE("a JSON document's numbers are written exactly") {
  CHECK(Json(std::numeric_limits<std::uint64_t>::max()).dump() == "18446744073709551615");
  CHECK(Json(std::numeric_limits<std::int64_t>::min()).dump() == "-9223372036854775808");
  CHECK(Json(0.1).dump() == "0.1");
  CHECK(Json(2.0).dump() == "2");
  CHECK(Json::fixed(2, 3).dump() == "2.000");
  CHECK(Json(std::numeric_limits<double>::infinity()).dump() == "null");
  CHECK(Json::fixed(std::numeric_limits<double>::quiet_NaN(), 3).dump() == "null");
}

TEST_CASE("a JSON document's names and strings are escaped, and invalid UTF-8 is replaced") {
  CHECK(Json::object({{"a\"\n", "\b\x1f\0/\\é\xff"s}}).dump() == R"({"a\"\n":"\u0008\u001f\u0000/\\é)"
                                                                 "\xEF\xBF\xBD\"}");
}

TEST_CASE("raw text goes into a JSON document as it is") {
  const std::string record = R"({ "price": 1.50, "name": "\u00e9" })";
  CHECK(Json::object({{"event", Json::raw(record)}, {"values", Json::raw("")}}).dump() ==
        R"({"event":)" + record + R"(,"values":null})");
}

TEST_CASE("a parsed JSON document keeps its members' order and its numbers' digits") {
  const std::string text =
      R"({"z":[1.50,-0,1E+2,0.1e-7,123456789012345678901234567890],"a":{"b":false},"z":null})";
  CHECK(Json::parse(" " + text + "\n").value().dump() == text);
}

TEST_CASE("what a JSON document lacks, or holds as another kind, reads as empty") {
  const Json document =
      Json::parse(
          R"({"id":1,"id":-7,"n\u0061me":"\ud83d\ude00\u0000","digits":"12","list":[1.0,9223372036854775808]})")
          .value();
  CHECK(document["id"].integer() == -7);
  CHECK(document["name"].string() == "😀\0"s);
  CHECK(document["id"].string().empty());
  CHECK(document["id"].items().empty());
  CHECK(document["list"].members().empty());
  CHECK(document["missing"]["deeper"].is_null());
  CHECK_FALSE(document["digits"].integer());
  REQUIRE(document["list"].items().size() == 2);
  for (const Json& item : document["list"].items()) CHECK_FALSE(item.integer());
}

TEST_CASE("damaged text is not a JSON document") {
  for (const std::string& text :
       {""s,        " "s,       "{"s,        "[1,]"s,         R"({"a":1,})"s, R"({"a"})"s,
        "{} {}"s,   "{}\0x"s,   "01"s,       "1."s,           "NaN"s,         "tru"s,
        "1e999"s,   "\"\n\""s,  "\"\xff\""s, "{\"\xc3\":1}"s, R"("\ud800")"s, R"("\udc00")"s,
        R"("\x")"s, R"("open)"s}) {
    CAPTURE(text);
    CHECK_FALSE(Json::parse(text));
  }
}

TEST_CASE("a JSON document that is nested too deeply is refused") {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  CHECK(Json::parse(nested(Json::max_depth)));
  CHECK_FALSE(Json::parse(nested(Json::max_depth + 1)));
  CHECK_FALSE(Json::parse(nested(1'000'000)));
}

TEST_CASE("only a JSON object takes members, and only an array takes items") {
  CHECK_THROWS_AS(Json::array().add("name", 1), Failure);
  CHECK_THROWS_AS(Json::object().push_back(1), Failure);
}

}  // namespace
}  // namespace tidegate
