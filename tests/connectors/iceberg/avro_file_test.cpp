#include "connectors/iceberg/avro_file.hpp"

#include <catch2/catch.hpp>

#include "base/failure.hpp"
#include "connectors/iceberg/avro_writer.hpp"

namespace tidegate::iceberg {
namespace {

std::string file_of(std::string_view fields, const AvroWriter& records, std::size_t count) {
  const std::string schema = R"({"type":"record","name":"entry","fields":)" + std::string(fields) + "}";
  return records.file(Json::parse(schema).value(), {}, count);
}

std::size_t count_records(std::string_view file) {
  std::size_t count = 0;
  for_each_record(file, "m0.avro", [&](const AvroValue& /*record*/) { ++count; });
  return count;
}

TEST_CASE("a manifest's values are read as they are stored, past those that nothing asks for", "[iceberg]") {
  constexpr std::string_view fields = R"([
    {"name":"ratio","type":"float"},
    {"name":"hash","type":{"type":"fixed","name":"two","size":2}},
    {"name":"tags","type":{"type":"map","values":"long"}},
    {"name":"région","type":["null",{"type":"int","logicalType":"date"}]},
    {"name":"bounds","type":{"type":"array","items":{"type":"record","name":"pair","fields":[
      {"name":"key","type":"int"},{"name":"value","type":"bytes"}]}}},
    {"name":"sorted","type":"boolean"}])";
  AvroWriter record;
  for (int byte = 0; byte < 4 + 2; ++byte) record.put(true);
  record.put(std::map<std::string, std::int64_t>{{"a", 1}}).put(std::optional<std::int64_t>(20'000));
  record.put(std::map<std::int64_t, std::string>{{3, "\xff"}, {7, "z"}}).put(true);

  std::size_t visits = 0;
  for_each_record(file_of(fields, record, 1), "m0.avro", [&](const AvroValue& entry) {
    ++visits;
    CHECK(entry["région"].integer() == 20'000);
    CHECK(entry.at(3).integer() == 20'000);
    CHECK(entry["bounds"].of_column(3).bytes() == "\xff");
    CHECK(entry["sorted"].flag() == true);
    CHECK_FALSE(entry["bounds"].of_column(4).bytes());
    CHECK_FALSE(entry["bounds"]["key"].integer());
    CHECK_FALSE(entry["absent"]["deeper"].integer());
    CHECK_FALSE(entry["sorted"].integer());
  });
  CHECK(visits == 1);
}

TEST_CASE("a manifest that is cut off within its header or its block is refused", "[iceberg]") {
  constexpr std::string_view fields = R"([{"name":"path","type":"string"}])";
  AvroWriter records;
  records.put(std::string("a.parquet")).put(std::string("b.parquet"));
  const std::string file = file_of(fields, records, 2);
  const std::size_t header_size = file_of(fields, AvroWriter(), 0).size();

  CHECK(count_records(file) == 2);
  for (std::size_t size = 0; size < file.size(); ++size) {
    if (size != header_size)
      CHECK_THROWS_WITH(count_records(file.substr(0, size)), Catch::Contains("m0.avro"));
  }
}

TEST_CASE("a manifest's lengths and counts are not believed", "[iceberg]") {
  const std::string type = GENERATE(R"("string")", R"({"type":"array","items":"null"})");
  const std::int64_t length = GENERATE(std::int64_t{-50}, std::int64_t{1} << 40U);
  AvroWriter record;
  record.put(length);

  CHECK_THROWS_AS(count_records(file_of(R"([{"name":"x","type":)" + type + "}]", record, 1)), Failure);
  CHECK_THROWS_AS(count_records(file_of("[]", AvroWriter(), std::size_t{1} << 40U)), Failure);
}

}  // namespace
}  // namespace tidegate::iceberg
