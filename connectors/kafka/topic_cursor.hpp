#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tidegate::kafka {

/// The saved read position in one partition of a topic.
struct TopicCursor {
  static bool is_topic_cursor(std::string_view bytes);
  /// Throws a Failure if the bytes are damaged.
  static TopicCursor decode(std::string_view bytes);
  std::string encode() const;
  std::string describe() const;

  std::string topic;
  std::int32_t partition = 0;
  std::int64_t first = 0;  ///< The offset at which reading began.
  std::int64_t next = 0;
  /// The offset and hash of the last record read. They show whether the topic has been re-created, since this
  /// librdkafka cannot ask for a topic's id.
  std::int64_t last = -1;
  std::uint64_t last_hash = 0;
  /// Added to offsets, so that positions go on rising after a re-created topic was accepted.
  std::int64_t base = 0;
  bool trimmed = false;  ///< Some records from `first` on are known to be deleted.
  std::string header;    ///< The format's state: see `MessageFramer::header`.
  /// If positive, compaction has removed records in favour of later ones that lie before this offset.
  std::int64_t compacted_before = 0;
};

}  // namespace tidegate::kafka
