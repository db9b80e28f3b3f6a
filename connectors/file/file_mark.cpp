#include "connectors/file/file_mark.hpp"

#include <xxhash.h>

#include <algorithm>

namespace tidegate {

std::optional<FileMark> FileMark::at(const InputFile& file, std::uint64_t offset, std::uint64_t inode) {
  if (offset == 0) return FileMark{.inode = inode};
  const std::size_t count = std::min<std::uint64_t>(offset, fingerprint_bytes);
  Bytes bytes;
  if (file.read_at(0, count, bytes) < count) return std::nullopt;
  const std::uint64_t head = XXH3_64bits(bytes.data(), count);
  if (offset == count) return FileMark{offset, head, head, inode};
  bytes.clear();
  if (file.read_at(offset - count, count, bytes) < count) return std::nullopt;
  return FileMark{offset, head, XXH3_64bits(bytes.data(), count), inode};
}

bool FileMark::matches(const InputFile& file) const {
  const auto found = at(file, offset, inode);
  return found && found->head == head && found->tail == tail;
}

bool FileMark::is_end_of(const InputFile& file, const FileStatus& status) const {
  if (offset == 0) return status.inode == inode && status.size == 0;
  return (status.inode == inode || status.size == offset) && matches(file);
}

bool starts_with_file(const InputFile& file, const InputFile& part) {
  const auto end = FileMark::at(part, part.status().size, 0);
  return end && end->matches(file);
}

}  // namespace tidegate
