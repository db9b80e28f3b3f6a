#pragma once

#include <poll.h>
#include <unistd.h>

#include <atomic>

namespace tidegate {

/// Whether a line can be written to standard error without blocking. After `2>&1` it shares the pipe of the
/// decisions, and blocking on a stalled reader would keep the process from reporting the stall, and from
/// stopping.
inline bool standard_error_has_room() {
  static std::atomic<bool> is_stalled = false;
  constexpr int timeout_ms = 1000;
  pollfd room{STDERR_FILENO, POLLOUT, 0};
  const bool has_room = ::poll(&room, 1, is_stalled ? 0 : timeout_ms) != 0;
  is_stalled = !has_room;
  return has_room;
}

}  // namespace tidegate
