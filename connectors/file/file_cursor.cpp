#include "connectors/file/file_cursor.hpp"

#include <msgpack.hpp>

#include "base/failure.hpp"
#include "connectors/kafka/topic_cursor.hpp"

MSGPACK_ADD_ENUM(tidegate::FileCursor::Kind)
MSGPACK_ADD_ENUM(tidegate::FramerState::Place)

namespace tidegate {
namespace {

constexpr int current_version = 1;
constexpr std::size_t numbers_per_mark = 4;

/// The stored fields in their order, for packing and unpacking. `marks` holds the current mark, and then
/// those of the finished files.
template <class Cursor, class... More>
auto layout(int& version, Cursor& cursor, std::vector<std::uint64_t>& marks, More&... more) {
  return msgpack::type::make_define_array(version, cursor.kind, cursor.path, marks, cursor.at_end,
                                          cursor.first_position, cursor.framer.next, cursor.framer.place,
                                          cursor.framer.header, cursor.framer.values_left,
                                          cursor.framer.bytes_left, more...);
}

/// Only the cursors of rolled files are stored with these further fields.
template <class Cursor>
auto rolled_layout(int& version, Cursor& cursor, std::vector<std::uint64_t>& marks) {
  return layout(version, cursor, marks, cursor.rolled.pattern, cursor.rolled.first, cursor.rolled.bytes);
}

}  // namespace

void FileCursor::rewind() {
  mark = {.inode = mark.inode};
  framer = {.next = first_position};
  at_end = false;
}

std::string FileCursor::encode() const {
  std::vector<std::uint64_t> marks{mark.offset, mark.head, mark.tail, mark.inode};
  for (const FileMark& end : finished) marks.insert(marks.end(), {end.offset, end.head, end.tail, end.inode});
  int version = current_version;
  Bytes bytes;
  msgpack::packer<Bytes> packer(bytes);
  if (rolled.pattern.empty()) {
    layout(version, *this, marks).msgpack_pack(packer);
  } else {
    rolled_layout(version, *this, marks).msgpack_pack(packer);
  }
  return std::string(bytes.view());
}

FileCursor FileCursor::decode(const std::string& bytes) {
  if (kafka::TopicCursor::is_topic_cursor(bytes))
    throw Failure("the state of a source with `path` is of a topic; give the source a new name");
  FileCursor cursor;
  std::vector<std::uint64_t> marks;
  int version = 0;
  try {
    const std::size_t most = bytes.size();
    const auto handle =
        msgpack::unpack(bytes.data(), most, nullptr, nullptr, msgpack::unpack_limit(most, 0, most, 0, 0, 2));
    rolled_layout(version, cursor, marks).msgpack_unpack(handle.get());
  } catch (const std::exception&) {
    marks.clear();
  }
  if (version > current_version) throw Failure("a saved input position was written by a newer tidegate");
  if (version != current_version || marks.empty() || marks.size() % numbers_per_mark != 0 ||
      cursor.framer.next < 1) {
    throw Failure("a saved input position is damaged");
  }
  const auto mark_at = [&](std::size_t at) {
    return FileMark{marks[at], marks[at + 1], marks[at + 2], marks[at + 3]};
  };
  cursor.mark = mark_at(0);
  for (std::size_t at = numbers_per_mark; at < marks.size(); at += numbers_per_mark) {
    cursor.finished.push_back(mark_at(at));
  }
  return cursor;
}

}  // namespace tidegate
