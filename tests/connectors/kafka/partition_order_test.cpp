#include "connectors/kafka/partition_order.hpp"

#include <algorithm>
#include <catch2/catch.hpp>
#include <string>
#include <vector>

namespace tidegate::kafka {
namespace {

TEST_CASE("records are grouped by partition, and keep their order within one") {
  std::vector<std::string> keys(1000);
  for (std::size_t record = 1; record < keys.size(); ++record) keys[record] = std::to_string(record % 37);
  PartitionOrder order;
  for (const std::int32_t partitions : {12, 1, 5}) {
    const auto partition_of = [&](std::uint32_t record) {
      return rd_kafka_msg_partitioner_murmur2(nullptr, keys[record].data(), keys[record].size(), partitions,
                                              nullptr, nullptr);
    };
    Selection expected = select_all(keys.size());
    std::ranges::stable_sort(expected, {}, partition_of);
    const auto key_of = [&](std::size_t record) { return std::string_view(keys[record]); };
    CHECK(std::ranges::equal(order.sort(keys.size(), partitions, key_of), expected));
  }
}

}  // namespace
}  // namespace tidegate::kafka
