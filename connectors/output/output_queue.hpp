#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "base/time.hpp"
#include "connectors/output/disk.hpp"

namespace tidegate {

/// Queues lines for a pipe, a socket or a terminal, and writes them in order on a thread of its own, so that
/// no actor waits for the reader. Any thread may use it.
class OutputQueue final : public LineWriter {
 public:
  /// `file` must outlive it. `wake` is called, on the queue's thread, when it has room again or has failed.
  OutputQueue(OutputFile& file, std::function<void()> wake);
  OutputQueue(const OutputQueue&) = delete;
  OutputQueue& operator=(const OutputQueue&) = delete;
  ~OutputQueue() override;

  /// Blocks only when the queue is far beyond `is_full`, and never once the process is asked to stop.
  void write(std::string_view lines) override;
  /// Returns whether the queue was emptied within this time. It also returns if a write has failed.
  bool wait_until_empty(Duration longest);
  /// Ends the thread, and leaves the rest in the queue.
  void close();

  struct Status {
    std::size_t bytes = 0;
    bool is_full = false;     ///< No more input should be read.
    Duration stalled_for{0};  ///< For how long it has had lines and has written none.
    std::string failure;      ///< The error of the write that ended the thread.
  };
  Status status() const;
  /// The lines that are not written yet. One that is written in part counts whole.
  std::string unwritten() const;

 private:
  using Steady = std::chrono::steady_clock;

  void work();
  void advance(std::size_t count);

  OutputFile& file_;
  std::function<void()> wake_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> parts_;
  std::size_t offset_ = 0;  ///< How much of the first part is written.
  std::size_t bytes_ = 0;
  Steady::time_point waiting_since_;
  std::string failure_;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace tidegate
