#include "connectors/output/write_behind.hpp"

#include <fcntl.h>

#include <chrono>

namespace tidegate {

void WriteBehind::grown_to(std::uint64_t size) {
  constexpr std::uint64_t step = std::uint64_t{8} << 20U;
  const std::uint64_t end = size / step * step;
  if (end <= started_) return;
  if (running_.valid() && running_.wait_for(std::chrono::seconds{0}) != std::future_status::ready) return;
  running_ = std::async(std::launch::async, [file = file_, begin = started_, end] {
    // Only pages that are on the disk go. The newest stay for those who follow the file.
    if (begin > step) ::posix_fadvise(file, 0, static_cast<off_t>(begin - step), POSIX_FADV_DONTNEED);
    // A flag that waits would take a write error for itself, and the sync would never hear of it.
    ::sync_file_range(file, static_cast<off_t>(begin), static_cast<off_t>(end - begin),
                      SYNC_FILE_RANGE_WRITE);
  });
  started_ = end;
}

}  // namespace tidegate
