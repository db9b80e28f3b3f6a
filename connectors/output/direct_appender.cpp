#include "connectors/output/direct_appender.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

namespace tidegate {

DirectAppender::DirectAppender(int file, std::uint64_t size, Write write)
    : direct_(::open(("/proc/self/fd/" + std::to_string(file)).c_str(),
                     O_WRONLY | O_APPEND | O_DIRECT | O_CLOEXEC)),
      size_(size),
      write_(std::move(write)) {}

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
    std::memcpy(filling_->bytes.data() + filled_, part.data(), part.size());
    filled_ += part.size();
    if (filled_ == buffer_bytes) send();
  }
}

void DirectAppender::send() {
  wait();
  if (!direct_) return flush();
  std::swap(filling_, sent_);
  under_way_ = {sent_->bytes.data(), std::exchange(filled_, 0)};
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
  write_({filling_->bytes.data(), std::exchange(filled_, 0)});
}

}  // namespace tidegate
