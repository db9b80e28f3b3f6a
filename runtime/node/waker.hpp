#pragma once

#include <atomic>
#include <vector>

#include "base/file_descriptor.hpp"
#include "base/time.hpp"

namespace tidegate {

/// Lets the driving thread sleep until there is input, a report from an actor, or a request to stop.
class Waker {
 public:
  /// Only one in a process may take the signals. While it exists, the first SIGINT or SIGTERM only wakes it
  /// and calls `request_stop`; a second ends the process.
  explicit Waker(bool takes_signals = true);
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;
  ~Waker();

  /// From now on, SIGHUP calls `request_reload`, and wakes the one that takes the signals.
  static void take_hangups();

  /// Any thread may call it.
  void wake() const;
  /// Sleeps until it is woken, and leaves that for `wait` to find.
  void await_wake(Duration longest) const;

  /// Returns, for each descriptor, whether it is readable. Negative ones are passed over.
  std::vector<bool> wait(const std::vector<int>& descriptors, Duration longest) const;

 private:
  FileDescriptor event_;
  bool takes_signals_;
  mutable std::atomic<bool> is_woken_ = false;  ///< Further wakes then need no system call.
};

}  // namespace tidegate
