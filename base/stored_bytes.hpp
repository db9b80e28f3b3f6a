#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/file_descriptor.hpp"

namespace tidegate {

/// Where some bytes begin in an open file.
struct FilePlace {
  std::shared_ptr<const FileDescriptor> file;
  std::uint64_t offset = 0;
  /// The XXH3 of the bytes with `seed` must be `value`.
  struct Checksum {
    std::uint64_t seed = 0;
    std::uint64_t value = 0;
  };
  std::optional<Checksum> unchecked;  ///< Set until the bytes have been checked against it.
};

/// A file without a name, for what does not fit in memory. It is made at the first write, and is gone with
/// the process. Any thread may use it.
class ScratchFile {
 public:
  /// An empty `folder` stands for the one for temporary files.
  explicit ScratchFile(std::string folder) : folder_(std::move(folder)) {}

  /// Throws a Failure that names the folder.
  FilePlace write(std::string_view bytes);
  /// Gives the room of an earlier write back to the file system.
  void release(std::uint64_t offset, std::size_t size);

 private:
  FilePlace allocate(std::size_t size);
  [[noreturn]] void fail() const;

  std::string folder_;
  std::mutex mutex_;
  std::shared_ptr<const FileDescriptor> file_;
  std::uint64_t end_ = 0;
  std::map<std::size_t, std::vector<std::uint64_t>> free_;  ///< Offsets, by the room at them.
};

/// Bytes on disk that never change. They are read with system calls, since mapped pages would count as the
/// process's memory. Any thread may use it.
class StoredBytes {
 public:
  StoredBytes(std::shared_ptr<ScratchFile> scratch, std::string_view bytes)
      : size_(bytes.size()), place_(scratch->write(bytes)), scratch_(std::move(scratch)) {}
  /// For bytes in a file of somebody else's, who must keep them there until `move_to`.
  StoredBytes(FilePlace place, std::size_t size) : size_(size), place_(std::move(place)) {}
  StoredBytes(const StoredBytes&) = delete;
  StoredBytes& operator=(const StoredBytes&) = delete;
  ~StoredBytes();

  std::size_t size() const { return size_; }
  /// Appends some of them to `out`. Throws a Failure if the disk does.
  void read(std::size_t offset, std::size_t count, Bytes& out) const { append(offset, count, true, out); }
  /// The same if the kernel has them in memory. If not, it starts to fetch them, and this returns false.
  bool read_if_cached(std::size_t offset, std::size_t count, Bytes& out) const {
    return append(offset, count, false, out);
  }
  Bytes read() const;
  /// Copies them out of somebody else's file.
  void move_to(const std::shared_ptr<ScratchFile>& scratch);

 private:
  bool fetch(std::size_t offset, std::size_t count, bool may_wait, char* out) const;
  bool append(std::size_t offset, std::size_t count, bool may_wait, Bytes& out) const;

  std::size_t size_;
  mutable std::mutex mutex_;
  mutable FilePlace place_;
  std::shared_ptr<ScratchFile> scratch_;  ///< Null while they are in another file.
};

/// The blocks of a stream of the state that never changes.
struct StoredStream {
  void move_to(const std::shared_ptr<ScratchFile>& scratch) {
    for (StoredBytes& block : blocks) block.move_to(scratch);
  }

  std::deque<StoredBytes> blocks;
};

}  // namespace tidegate
