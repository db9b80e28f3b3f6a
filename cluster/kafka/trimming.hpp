#pragma once

#include <map>
#include <string>

#include "connectors/kafka/client.hpp"

// Deleting the records at the start of a task's logs.
namespace tidegate::cluster {

/// Asks the brokers to delete, in this partition of each topic, the records before the topic's offset. It
/// does not wait: one event comes to `replies`.
void request_trim(const kafka::KafkaClient& client, std::size_t partition,
                  const std::map<std::string, std::int64_t>& offsets, rd_kafka_queue_t* replies);

struct TrimError {
  kafka::ErrorCode code = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string text;  ///< A sentence, with the remedy if there is one.
};

/// A request that the brokers refuse still succeeds as a whole, since each partition has its own error.
TrimError trim_error_in(rd_kafka_event_t& reply);

}  // namespace tidegate::cluster
