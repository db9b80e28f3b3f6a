#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

#include "base/buffer.hpp"

namespace tidegate::kafka {

/// Orders records by the partition that the default partitioner will give them. librdkafka walks a
/// partition's messages several times, which is much quicker when they were allocated one after the other.
/// The records of one key keep their order, whatever partitioner is used in the end.
class PartitionOrder {
 public:
  /// Returns the numbers from 0 to `count`, whose keys `key_of` gives. They last until the next call.
  template <class KeyOf>
  SelectionView sort(std::size_t count, std::int32_t partitions, KeyOf key_of) {
    partitions_.resize(count);
    starts_.assign(static_cast<std::size_t>(partitions) + 1, 0);
    for (std::size_t record = 0; record < count; ++record) {
      const std::string_view key = key_of(record);
      partitions_[record] = static_cast<std::uint32_t>(
          rd_kafka_msg_partitioner_murmur2(nullptr, key.data(), key.size(), partitions, nullptr, nullptr));
      ++starts_[partitions_[record] + 1];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    order_.resize(count);
    for (std::uint32_t record = 0; record < count; ++record) order_[starts_[partitions_[record]]++] = record;
    return order_;
  }

 private:
  Buffer<std::uint32_t> partitions_;
  std::vector<std::uint32_t> starts_;
  Selection order_;
};

}  // namespace tidegate::kafka
