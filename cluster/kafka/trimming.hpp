#pragma once

#include <map>
#include <string>

#include "connectors/kafka/client.hpp"

// Deleting the records at the start of a task's logs.
namespace tidegate::cluster {

/// Asks the brokers to delete the records before each topic's offset, in the given partition. It does not
/// wait: the result arrives as one event on `replies`.
void request_trim(const kafka::KafkaClient& client, std::size_t partition,
                  const std::map<std::string, std::int64_t>& offsets, rd_kafka_queue_t* replies);

struct TrimError {
  kafka::ErrorCode code = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::string text;  ///< A message for the user, with the remedy if there is one.
};

/// Returns the first error in the result of `request_trim`. Each partition has its own, so the request as a
/// whole succeeds even if the brokers refuse it.
TrimError trim_error_in(rd_kafka_event_t& reply);

}  // namespace tidegate::cluster
