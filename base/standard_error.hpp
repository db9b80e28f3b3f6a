#pragma once

#include <poll.h>
#include <unistd.h>

#include <atomic>

namespace tidegate {

/// Whether standard error can take a line. After `2>&1` it is the pipe of the decisions, and waiting for a
/// reader that has stalled would keep the process from saying so, and from stopping.
inline bool standard_error_has_room() {
  static std::atomic<bool> is_stalled = false;
  constexpr int timeout_ms = 1000;
  pollfd room{STDERR_FILENO, POLLOUT, 0};
  const bool has_room = ::poll(&room, 1, is_stalled ? 0 : timeout_ms) != 0;
  is_stalled = !has_room;
  return has_room;
}

}  // namespace tidegate
