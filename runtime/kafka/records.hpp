#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "messages/field_reader.hpp"

namespace tidegate::kafka {

/// Its texts last until the next record is made, and no longer than the line.
struct Record {
  std::optional<std::string_view> key;
  std::string_view value;
  bool to_every_partition = false;
};

/// Turns the lines of outputs into Kafka records. It does no I/O, and one thread uses it at a time.
class RecordMaker {
 public:
  /// `line` has no line break, and is followed by `Bytes::padding`. A decision comes after its key and a tab.
  Record make(std::size_t output, std::string_view line);

 private:
  Record of_decision(std::string_view line);
  Record of_change(std::string_view line);
  Record of_correction(std::string_view line);
  Record of_reject(std::string_view line);

  FieldReader fields_;
  FieldId key_ = fields_.want("key");
  FieldId id_ = fields_.want("id");
  FieldId watermark_ = fields_.want("$watermark");
  std::string text_;
};

}  // namespace tidegate::kafka
