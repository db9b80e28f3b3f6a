#include "connectors/kafka/topic_cursor.hpp"

#include <fmt/core.h>

#include "base/pack.hpp"

namespace tidegate::kafka {
namespace {

/// No file's cursor starts like this.
constexpr std::string_view tag = "kafka1";

}  // namespace

bool TopicCursor::is_topic_cursor(std::string_view bytes) {
  return bytes.starts_with(tag);
}

TopicCursor TopicCursor::decode(std::string_view bytes) {
  Unpacker in(bytes.substr(tag.size()));
  return {std::string(in.text()), static_cast<std::int32_t>(in.integer()),
          in.integer(),           in.integer(),
          in.integer(),           in.count(),
          in.integer(),           in.flag(),
          std::string(in.text()), in.done() ? 0 : in.integer()};
}

std::string TopicCursor::encode() const {
  Bytes bytes(tag);
  Packer out(bytes);
  out.text(topic).integer(partition).integer(first).integer(next).integer(last).count(last_hash);
  out.integer(base).flag(trimmed).text(header);
  if (compacted_before > 0) out.integer(compacted_before);
  return std::string(bytes.view());
}

std::string TopicCursor::describe() const {
  return fmt::format("topic {}, at offset {}", topic, next);
}

}  // namespace tidegate::kafka
