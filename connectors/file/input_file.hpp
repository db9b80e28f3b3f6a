#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "base/bytes.hpp"
#include "base/file_descriptor.hpp"

namespace tidegate {

struct FileStatus {
  enum class Kind : std::uint8_t { regular, directory, stream };

  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t modified = 0;  ///< Nanoseconds from 1970.
  Kind kind = Kind::regular;
  bool deleted = false;

  /// The device and inode, which a rename keeps. A new file may reuse those of a closed, deleted one.
  std::pair<std::uint64_t, std::uint64_t> identity() const { return {device, inode}; }
  friend bool operator==(const FileStatus&, const FileStatus&) = default;
};

/// Returns nothing if there is no such file, or it cannot be reached.
std::optional<FileStatus> status_of(const std::string& path);

/// A file that is open for reading. An I/O error throws a Failure that names the file.
///
/// Once most of the process's descriptors are taken, a regular file keeps none, and is opened for each read.
/// It is then found again after a rename within its folder, but not after it is deleted.
class InputFile {
 public:
  /// While one lives, the file is not opened anew for each read.
  class KeptOpen {
   public:
    explicit KeptOpen(const InputFile& file) : file_(file) {
      if (file.descriptor_ < 0) file.kept_ = file.reopen();
    }
    KeptOpen(const KeptOpen&) = delete;
    KeptOpen& operator=(const KeptOpen&) = delete;
    ~KeptOpen() { file_.kept_ = FileDescriptor(); }

   private:
    const InputFile& file_;
  };

  /// Returns nothing if there is no such file. It does not wait for a FIFO's writer.
  static std::optional<InputFile> open(const std::string& path);
  static InputFile standard_input();

  InputFile(InputFile&& other) noexcept;
  InputFile& operator=(InputFile&& other) noexcept;
  ~InputFile();

  /// The path under which the file was opened.
  const std::string& path() const { return path_; }
  /// Only for a stream.
  int descriptor() const { return descriptor_; }
  FileStatus status() const;

  /// Appends `count` bytes from `offset` on, fewer only at the end of the file. Returns how many.
  std::size_t read_at(std::uint64_t offset, std::size_t count, Bytes& out) const;
  /// The same into memory that is ready, and with no prefetching of what follows.
  std::size_t read_exactly(std::uint64_t offset, std::size_t count, char* out) const;
  /// The first `count` bytes, or all of a shorter file.
  Bytes head(std::size_t count) const;
  /// Appends up to `count` bytes that can be had without waiting. Returns false at the end of the stream.
  bool read_ready(std::size_t count, Bytes& out) const;
  /// How much `read_ready` could get now.
  std::uint64_t ready_bytes() const;

 private:
  InputFile(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  /// For a file that keeps no descriptor: updates `name_` and `last_`. Returns false if it is gone.
  bool find() const;
  FileDescriptor reopen() const;

  /// Asks the kernel to prefetch what follows `offset`. Its own read-ahead is too short for a disk that is
  /// also writing decisions, and while the feeder waits for the disk, so does every actor.
  void read_ahead(std::uint64_t offset) const;

  int descriptor_;
  std::string path_;
  // Where a file that keeps no descriptor was last seen, and as what.
  mutable std::string name_;
  mutable FileStatus last_;
  mutable FileDescriptor kept_;
  mutable std::uint64_t fetched_to_ = 0;  ///< The end of what was prefetched. A wrong value costs only time.
};

/// Lets the process open as many files as the system allows it.
void raise_open_file_limit();

}  // namespace tidegate
