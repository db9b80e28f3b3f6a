#pragma once

#include "runtime/kafka/client.hpp"

namespace tidegate::kafka {

/// Tells a consumer group how far topics have been read, for tools that show lag. tidegate never reads
/// these offsets, so a commit that fails is only a warning. One thread uses it at a time.
class GroupOffsets {
 public:
  GroupOffsets(const KafkaPlan& plan, std::string group);

  /// Does not wait. Cursors that are not Kafka's are passed over.
  void commit(const std::vector<std::string>& cursors);
  /// Waits a few seconds at most until the last offsets have been committed.
  void flush();

 private:
  using Offsets = std::map<std::pair<std::string, std::int32_t>, std::int64_t>;

  void send();
  void take_reply(int milliseconds);

  std::string group_;
  Client client_;
  Queue replies_;
  Offsets wanted_, sent_;
  Steady::time_point sent_at_;
  bool under_way_ = false;
  Code last_fault_ = RD_KAFKA_RESP_ERR_NO_ERROR;
};

}  // namespace tidegate::kafka
