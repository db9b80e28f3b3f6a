#pragma once

#include <thread>

#include "connectors/kafka/client.hpp"

namespace tidegate::kafka {

/// Tells a consumer group how far topics have been read, for tools that show lag. tidegate never resumes from
/// these offsets, so a commit that fails is only a warning. One thread uses it at a time.
class GroupOffsets {
 public:
  GroupOffsets(const KafkaPlan& plan, std::string group);
  GroupOffsets(const GroupOffsets&) = delete;
  GroupOffsets& operator=(const GroupOffsets&) = delete;
  /// Waits only a moment for a commit that is under way.
  ~GroupOffsets();

  /// Does not wait. Cursors that are not Kafka's are passed over.
  void commit(const std::vector<std::string>& cursors);
  /// Waits until the last offsets have been committed: for `socket.timeout.ms` at most, and for seconds if
  /// the process is to stop.
  void flush();

 private:
  class Worker;

  std::shared_ptr<Worker> worker_;
  std::thread thread_;
};

}  // namespace tidegate::kafka
