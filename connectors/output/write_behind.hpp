#pragma once

#include <cstdint>
#include <future>

namespace tidegate {

/// Sends a growing file to the disk between syncs, and hands its older pages back to the system. The disk
/// would otherwise idle and then keep each checkpoint waiting, and a backlog's output would fill the page
/// cache, whose fresh pages cost more than making the lines does. Faults are left for the sync to report.
class WriteBehind {
 public:
  /// The descriptor must outlive it.
  WriteBehind(int file, std::uint64_t size) : file_(file), started_(size) {}

  /// Never waits: a busy disk must not hold up an actor's thread.
  void grown_to(std::uint64_t size);
  /// Joins its thread, for a process that will end without destroying it.
  void wait() { running_ = {}; }

 private:
  int file_;
  std::uint64_t started_;
  std::future<void> running_;
};

}  // namespace tidegate
