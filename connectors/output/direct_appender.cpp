#include "connectors/output/direct_appender.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <string>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/prefetch.hpp"

namespace tidegate {
namespace {

/// Only the disk reads these bytes, so they go past the processor's caches too, where it can do that.
void copy_uncached(char* to, std::string_view bytes) {
#ifdef __SSE2__
  const std::size_t lead = std::min(bytes.size(), -reinterpret_cast<std::uintptr_t>(to) % cache_line);
  to = std::copy_n(bytes.data(), lead, to);
  for (bytes.remove_prefix(lead); bytes.size() >= cache_line;
       bytes.remove_prefix(cache_line), to += cache_line) {
    prefetch_line(bytes.data() + std::min(bytes.size(), 32 * cache_line));
#pragma GCC unroll 4
    for (std::size_t at = 0; at < cache_line; at += sizeof(__m128i))
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes.data() + at)));
  }
  _mm_sfence();
#endif
  std::ranges::copy(bytes, to);
}

}  // namespace

DirectAppender::DirectAppender(int file, std::uint64_t size, Write write)
    : direct_(::open(("/proc/self/fd/" + std::to_string(file)).c_str(),
                     O_WRONLY | O_APPEND | O_DIRECT | O_CLOEXEC)),
      size_(size),
      write_(std::move(write)) {
  void* const memory =
      ::mmap(nullptr, 2 * buffer_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  memory_.reset(static_cast<char*>(memory));
  // The kernel pins each page for a write, and the disk gets a request for each run of them.
  ::madvise(memory, 2 * buffer_bytes, MADV_HUGEPAGE);
  filling_ = memory_.get();
  sent_ = filling_ + buffer_bytes;
}

void DirectAppender::Unmap::operator()(char* memory) const {
  ::munmap(memory, 2 * buffer_bytes);
}

void DirectAppender::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const bool is_direct = filled_ > 0 || (direct_ && size_ % alignment == 0);
    const std::size_t room = is_direct ? buffer_bytes - filled_
                             : direct_ ? alignment - size_ % alignment
                                       : bytes.size();
    const std::string_view part = bytes.substr(0, room);
    bytes.remove_prefix(part.size());
    size_ += part.size();
    if (!is_direct) {
      write_(part);
      continue;
    }
    copy_uncached(filling_ + filled_, part);
    filled_ += part.size();
    if (filled_ == buffer_bytes) send();
  }
}

void DirectAppender::send() {
  wait();
  if (!direct_) return flush();
  std::swap(filling_, sent_);
  under_way_ = {sent_, std::exchange(filled_, 0)};
  written_ = std::async(std::launch::async, [file = direct_.get(), bytes = under_way_] {
    return static_cast<std::size_t>(std::max<ssize_t>(::write(file, bytes.data(), bytes.size()), 0));
  });
}

void DirectAppender::wait() {
  if (!written_.valid()) return;
  const std::string_view rest = std::exchange(under_way_, {}).substr(written_.get());
  if (rest.empty()) return;
  direct_ = FileDescriptor();
  // If this fails, what follows must not be written after the gap.
  const std::size_t following = std::exchange(filled_, 0);
  write_(rest);
  filled_ = following;
}

void DirectAppender::flush() {
  wait();
  write_({filling_, std::exchange(filled_, 0)});
}

}  // namespace tidegate
