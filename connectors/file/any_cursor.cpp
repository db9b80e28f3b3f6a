// What source_reader.hpp tells of a cursor of any kind of source.
#include "connectors/file/file_cursor.hpp"
#include "connectors/file/rolled_reader.hpp"
#include "connectors/kafka/topic_cursor.hpp"
#include "connectors/source_reader.hpp"

namespace tidegate {

bool can_rewind_fully(const std::string& cursor) {
  if (cursor.starts_with(pushed_cursor_prefix)) return false;
  if (kafka::TopicCursor::is_topic_cursor(cursor)) return !kafka::TopicCursor::decode(cursor).trimmed;
  const FileCursor saved = FileCursor::decode(cursor);
  return saved.framer.next == 1 || (saved.kind == FileCursor::Kind::file && saved.first_position == 1) ||
         has_all_rolled_files(saved);
}

std::string describe_cursor(const std::string& cursor) {
  if (cursor.starts_with(pushed_cursor_prefix)) return cursor;
  if (kafka::TopicCursor::is_topic_cursor(cursor)) return kafka::TopicCursor::decode(cursor).describe();
  const FileCursor saved = FileCursor::decode(cursor);
  std::string text = saved.path == "-" ? "standard input" : saved.path;
  if (saved.framer.next == 1) return text + ", at its start";
  text += ", after position " + std::to_string(saved.framer.next - 1);
  if (saved.kind == FileCursor::Kind::stream) return text;
  if (saved.kind == FileCursor::Kind::deleted) return text + " (deleted)";
  return text + " (byte " + std::to_string(saved.mark.offset) + ")";
}

}  // namespace tidegate
