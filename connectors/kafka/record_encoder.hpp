#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>
#include "messages/output_batch.hpp"

namespace tidegate::kafka {

/// A record to send. Its views are valid until the encoder makes the next one, and no longer than the line.
struct ProducerRecord {
  std::string_view key;  ///< Every record has one, since a compacted topic takes no other.
  std::string_view value;
  bool to_every_partition = false;
  std::string_view origin_header;  ///< Empty for a record without the header.
  std::string_view time_header;    ///< Likewise.
  std::int64_t timestamp_ms = 0;   ///< With 0, librdkafka reads the clock.
};

/// Gives output records their Kafka keys. It does no I/O, and one thread uses it at a time.
class RecordEncoder {
 public:
  ProducerRecord encode(const OutputBatch& records, std::size_t record);

 private:
  std::string_view plain_key(std::string_view key_text);
  ProducerRecord of_change(const OutputBatch& records, std::size_t record);
  ProducerRecord of_reject(std::string_view line, std::string_view raw);
  std::string_view hash_key(std::string_view line);

  std::string text_;
  std::string hash_;
  std::string time_;
};

}  // namespace tidegate::kafka
