#include <catch2/catch.hpp>

#include "base/murmur3.hpp"
#include "connectors/iceberg/partition_values.hpp"

namespace tidegate::iceberg {

// The figures are those of the Iceberg specification's appendix on hashes.
TEST_CASE("buckets hash as every other writer's do") {
  CHECK(murmur3(little_endian(34, 8)) == 2017239379);
  CHECK(murmur3("iceberg") == 1210000089);
  CHECK(static_cast<std::int32_t>(murmur3(little_endian(17486, 8))) == -653330422);
}

TEST_CASE("transforms round down, also before 1970") {
  ColumnType columns = ColumnType::of(ColumnType::Kind::record);
  columns.add_member("at", ColumnType::timestamp("UTC"));
  columns.add_member("n", ColumnType::of(ColumnType::Kind::bigint));
  columns.children[0].field_id = 1;
  columns.children[1].field_id = 2;
  const auto apply = [&](std::int32_t column, const char* transform, std::int64_t value) {
    return std::get<std::int64_t>(Transform({column, transform}, columns).apply(value));
  };
  for (const char* transform : {"year", "month", "day", "hour"}) CHECK(apply(1, transform, -1) == -1);
  CHECK(apply(1, "month", 1'510'871'468'000'000) == 574);
  CHECK(apply(2, "truncate[10]", -1) == -10);
  CHECK(apply(2, "bucket[16]", 34) == 3);
}

}  // namespace tidegate::iceberg
