#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/time.hpp"
#include "connectors/output/disk.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

class OutputQueue;

/// A node's outputs whose reader can stall: pipes, sockets and terminals. Their lines are queued, and each
/// checkpoint holds those that are not written yet, so that neither it nor a stop has to wait for the reader.
/// The node's thread uses it.
class PipeOutputs {
 public:
  /// The lines that a checkpoint holds, by the path of their output.
  static std::map<std::string, std::string> read_unwritten(const SavedState& saved);

  /// `wake` is called, on any thread, when `step` has something to do.
  explicit PipeOutputs(std::function<void()> wake);
  PipeOutputs(const PipeOutputs&) = delete;
  PipeOutputs& operator=(const PipeOutputs&) = delete;
  /// After a failure, a reader that keeps reading still gets what was decided.
  ~PipeOutputs();

  /// Returns what to write to in place of `file`, which must outlive this. Outputs of one path share a queue.
  LineWriter* add(const std::string& path, OutputFile& file);

  /// Logs a stall and its end. Throws the Failure of a write.
  void step();
  /// Whether no more input should be read.
  bool is_full() const { return is_full_; }
  std::size_t queued_bytes() const { return queued_bytes_; }
  /// Says which output takes no lines; empty if all do.
  const std::string& stall() const { return stall_; }

  /// Whether the last checkpoint holds lines that have been written since.
  bool is_unsaved() const { return saved_bytes_ > 0 && saved_bytes_ != queued_bytes_; }
  /// Call with the gate at rest.
  void save(Snapshot& snapshot);
  /// Writes all that is queued, and ends the threads. After a request to stop it gives up on a reader that
  /// has stalled, and, if `are_saved`, also on a slow one.
  void finish(bool are_saved, const std::function<bool()>& stop_requested);
  std::size_t unwritten_lines() const;

 private:
  std::function<void()> wake_;
  std::map<std::string, std::unique_ptr<OutputQueue>> queues_;
  bool is_full_ = false;
  bool is_finished_ = false;
  std::size_t queued_bytes_ = 0;
  std::size_t saved_bytes_ = 0;
  std::string stall_;
};

}  // namespace tidegate
