#include <catch2/catch.hpp>

#include "base/field_reader.hpp"
#include "base/json_text.hpp"
#include "formats/published_key.hpp"

namespace tidegate {
namespace {

TEST_CASE("keys compare as text") {
  const auto [json, text] = GENERATE(table<std::string, std::string>({
      {"42", "42"},
      {"42.0", "42"},
      {"4.2e1", "42"},
      {"4200E-2", "42"},
      {R"("42")", "42"},
      {R"("042")", "042"},
      {"-0.0", "0"},
      {"-1.50", "-1.5"},
      {"0.001", "0.001"},
      {"18446744073709551615", "18446744073709551615"},
      {"9007199254740993.0", "9007199254740993"},
      {"true", "true"},
      {R"("\u0041\/\ud83d\ude00")", "A/\xF0\x9F\x98\x80"},
      {R"("a\u001f\"")", R"(a\u001f\")"},
      {R"([1, "a b"])", R"([1,\"a b\"])"},
  }));
  CHECK(key_text(json) == text);
}

TEST_CASE("a published key reads back") {
  const auto [key, json] = GENERATE(table<std::string, std::string>({
      {"", R"("")"},
      {"[a,b]", R"("[a,b]")"},
      {"x\x1fy", R"(["x","y"])"},
      {"\x1f\\\"],\x1f", R"(["","\"],",""])"},
  }));
  Bytes out;
  append_published_key(out, key);
  CHECK(out.view() == json);
  CHECK(key_of_published(json) == key);
}

TEST_CASE("bytes that are not UTF-8 still make a JSON string") {
  CHECK(json_string("a\xFF\n\xC3\xA9\xED\xA0\x80") == "\"a\uFFFD\\n\u00E9\uFFFD\uFFFD\uFFFD\"");
}

TEST_CASE("a record is refused for a fault in any field, wanted or not") {
  const std::string json =
      GENERATE(as<std::string>{}, R"({"a":1,"b":tru})", R"({"a":1,"b":01})", R"({"a":1,"b":1.})",
               R"({"a":1,"b":[1,]})", R"({"a":1,"b":{"c"}})", R"({"a":1,"b":"\x"})", R"({"a":1,})",
               R"({"a":{"b":"c":"d"}},"e":1})", R"({"a":["b":1]]})", R"({"a":1}{"a":2})", R"({"a":1} x)",
               R"({"a":1,"b":NaN})", R"({"a":1,"b":})", R"({"a":1 "b":2})", R"({"a":1,"b":[1}})",
               R"({"a":1,"b":"x":2})", R"({"a":1}})", R"({"a":1,"b":"x"y})", "{\"a\":\"\xFF\"}",
               R"([{"a":1}])", "null", "{", R"({"a":)" + std::string(200, '[') + std::string(200, ']') + "}");
  FieldReader fields(FieldReader::Origin::outside);
  const FieldId a = fields.want("a");
  const Bytes padded(json);
  INFO(json);
  CHECK(fields.read(padded.view()) != nullptr);
  CHECK(fields[a].empty());
}

TEST_CASE("dotted paths reach into objects, and find names with dots") {
  FieldReader fields;
  const auto ids = fields.want_all({"a.b.c", "a.b", "x.y", "é", "c", "list.c", "big"});
  const Bytes json(
      R"({"list":[{"c":0}], "a" : {"z":{"c":9},"b":{"c":"}" } },"x.y":null,"x.y":2,"\u00e9":true,"big":1e999})");
  REQUIRE(fields.read(json.view()) == nullptr);
  std::vector<std::string_view> values;
  values.reserve(ids.size());
  for (const FieldId id : ids) values.push_back(fields[id]);
  CHECK(values == std::vector<std::string_view>{R"("}")", R"({"c":"}" })", "2", "true", "", "", "1e999"});
}

TEST_CASE("equal rows have one digest, in whatever order and spelling") {
  FieldReader fields;
  fields.want_digest({"meta.at"});
  const auto digest = [&](std::string_view json) {
    const Bytes padded(json);
    REQUIRE(fields.read(padded.view()) == nullptr);
    return fields.digest();
  };
  const std::uint64_t row = digest(R"({"a":1,"meta":{"at":5,"b":[1]}})");
  CHECK(digest(R"({"meta":{"b":[ 1 ],"at":6},"a":1.0,"c":null})") == row);
  CHECK(digest(R"({"a":1,"meta":{"at":5,"b":[2]}})") != row);
}

}  // namespace
}  // namespace tidegate
