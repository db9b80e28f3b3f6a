#pragma once

#include "base/file_descriptor.hpp"
#include "connectors/kafka/client.hpp"

namespace tidegate::cluster {

/// Reads the committed records of one partition of an internal topic. Only one thread may use it. The client
/// must outlive it, and can serve only one reader for each partition at a time. Errors are thrown as a
/// RetriableError or a Failure.
class InternalTopicReader {
 public:
  InternalTopicReader(kafka::KafkaClient& client, std::string topic, std::size_t partition,
                      std::int64_t offset);
  InternalTopicReader(const InternalTopicReader&) = delete;
  InternalTopicReader& operator=(const InternalTopicReader&) = delete;
  ~InternalTopicReader();

  /// Returns the next record, or null if none has arrived. It does not block.
  kafka::Message poll();
  /// A file descriptor that becomes readable when `poll` may have more.
  int descriptor() const { return event_.get(); }
  /// Visits every record before the offset `end`. Throws a RetriableError once `should_stop` returns true, or
  /// if no record arrives for 30 seconds.
  void read_to(std::int64_t end, const std::function<void(const rd_kafka_message_t&)>& visit,
               const std::function<bool()>& should_stop);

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
/// Asks the brokers for a partition's first and end offsets. For a `read_committed` client, the end stops at
/// an open transaction.
OffsetRange find_offsets(const kafka::KafkaClient& client, const std::string& topic, std::size_t partition);

}  // namespace tidegate::cluster
