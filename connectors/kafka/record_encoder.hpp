#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/field_reader.hpp"

namespace tidegate::kafka {

/// A record to send. Its views are valid until the encoder makes the next one, and no longer than the line.
struct ProducerRecord {
  std::string_view key;  ///< Every record has one, since a compacted topic takes no other.
  std::string_view value;
  bool to_every_partition = false;
  std::string_view origin_header;  ///< Empty for a record without the header.
};

/// Turns the lines of outputs into Kafka records. It does no I/O, and one thread uses it at a time.
class RecordEncoder {
 public:
  /// `line` has no line break, and is followed by `Bytes::padding`. The line of a decision starts with its
  /// key and a tab.
  ProducerRecord encode(std::size_t output, std::string_view line);

 private:
  ProducerRecord of_decision(std::string_view line);
  ProducerRecord of_change(std::string_view line);
  ProducerRecord of_correction(std::string_view line);
  ProducerRecord of_reject(std::string_view line);
  ProducerRecord of_alert(std::string_view line);
  std::string_view hash_key(std::string_view line);

  FieldReader fields_;
  FieldId key_ = fields_.want("key");
  FieldId id_ = fields_.want("id");
  FieldId watermark_ = fields_.want("$watermark");
  FieldId slice_ = fields_.want("slice");
  std::vector<FieldId> alert_ = fields_.want_all({"alert", "feature", "source", "slice"});
  std::string text_;
  std::string hash_;
};

}  // namespace tidegate::kafka
