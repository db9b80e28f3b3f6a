#pragma once

#include <thread>

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

/// Commits the sources' offsets to a consumer group, for tools that show lag. tidegate never resumes from
/// these offsets, so a failed commit is only a warning. One thread uses it at a time.
class GroupOffsets {
 public:
  GroupOffsets(const KafkaPlan& plan, std::string group);
  GroupOffsets(const GroupOffsets&) = delete;
  GroupOffsets& operator=(const GroupOffsets&) = delete;
  /// Waits only a moment for a commit that is under way.
  ~GroupOffsets();

  /// Starts to commit the cursors' offsets, and does not wait. Cursors of files are skipped.
  void commit(const std::vector<std::string>& cursors);
  /// Waits until the last offsets have been committed: at most for `socket.timeout.ms`, and only for a few
  /// seconds once the process has been asked to stop.
  void flush();

 private:
  class Worker;

  std::shared_ptr<Worker> worker_;
  std::thread thread_;
};

}  // namespace tidegate::kafka
