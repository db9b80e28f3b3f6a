#pragma once

#include "base/file_descriptor.hpp"
#include "connectors/kafka/client.hpp"

namespace tidegate::cluster {

/// Reads the committed records of one partition of the cluster's own topics. A client can have one for each
/// partition at a time, and must outlive it. One thread uses it. Faults are Failures, or Setbacks.
class InternalTopicReader {
 public:
  InternalTopicReader(kafka::KafkaClient& client, std::string topic, std::size_t partition,
                      std::int64_t offset);
  InternalTopicReader(const InternalTopicReader&) = delete;
  InternalTopicReader& operator=(const InternalTopicReader&) = delete;
  ~InternalTopicReader();

  /// Null if no record has come. It does not block.
  kafka::Message poll();
  /// Polls readable when `poll` may have more.
  int descriptor() const { return event_.get(); }
  /// Visits records until all before `end` have been. Asks `gives_up` now and then.
  void read_to(std::int64_t end, const std::function<void(const rd_kafka_message_t&)>& visit,
               const std::function<bool()>& gives_up);

  std::string name() const;

 private:
  kafka::Message next_record(int milliseconds);

  kafka::KafkaClient& client_;
  std::string topic_;
  std::int32_t partition_;
  std::int64_t next_;
  FileDescriptor event_;
  kafka::Queue queue_;
};

struct OffsetRange {
  std::int64_t first = 0, end = 0;
};
/// The end stops at an open transaction if the client is `read_committed`.
OffsetRange find_offsets(const kafka::KafkaClient& client, const std::string& topic, std::size_t partition);

}  // namespace tidegate::cluster
