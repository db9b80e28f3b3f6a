#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <string_view>

#include "base/file_descriptor.hpp"

namespace tidegate {

/// Appends to a file past the page cache, one buffer on a thread of its own while the next is filled. Filling
/// and freeing cached pages costs a backfill more than making its lines does. Whatever cannot go that way is
/// written the ordinary way, which also reports every fault. One thread uses it at a time.
class DirectAppender {
 public:
  using Write = std::function<void(std::string_view bytes)>;

  /// `write` appends to the same file, which has `size` bytes.
  DirectAppender(int file, std::uint64_t size, Write write);

  /// It waits while the disk is behind.
  void append(std::string_view bytes);
  void flush();
  /// The most by which the file can be shorter than what was appended.
  std::size_t unwritten() const { return filled_ + under_way_.size(); }

 private:
  /// What direct writes need of addresses, offsets and lengths.
  static constexpr std::size_t alignment = 4096;
  static constexpr std::size_t buffer_bytes = std::size_t{4} << 20U;
  struct Unmap {
    void operator()(char* memory) const;
  };

  void send();
  void wait();

  FileDescriptor direct_;  ///< None where the file system refuses.
  std::uint64_t size_;     ///< With what is unwritten.
  Write write_;
  std::unique_ptr<char, Unmap> memory_;  ///< Both buffers.
  char* filling_ = nullptr;
  char* sent_ = nullptr;
  std::size_t filled_ = 0;
  std::string_view under_way_;
  std::future<std::size_t> written_;  ///< Last, since its destructor waits for the thread.
};

}  // namespace tidegate
