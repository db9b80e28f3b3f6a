// usage: relay SERVERS RECORDS BYTES OUTPUT TRIGGERS OTHERS
// The least that librdkafka takes for a job: it reads RECORDS from two topics of two partitions, and for each
// of TRIGGERS writes BYTES with a key and a header, in transactions, to one of four partitions after the
// other.

#include <array>
#include <cstdio>
#include <exception>
#include <span>
#include <stdexcept>
#include <string>

#include "clients.hpp"

namespace {

void relay(const char* servers, long records, const std::string& value, std::span<char*, 3> topics) {
  rd_kafka_t* reader = open_client(RD_KAFKA_CONSUMER, {{"bootstrap.servers", servers},
                                                       {"check.crcs", "true"},
                                                       {"queued.min.messages", "20000"},
                                                       {"fetch.queue.backoff.ms", "10"}});
  rd_kafka_t* writer = open_client(RD_KAFKA_PRODUCER, {{"bootstrap.servers", servers},
                                                       {"transactional.id", topics[0]},
                                                       {"linger.ms", "100"},
                                                       {"retry.backoff.ms", "20"}});
  rd_kafka_topic_t* output = rd_kafka_topic_new(writer, topics[0], nullptr);
  const std::array inputs{rd_kafka_topic_new(reader, topics[1], nullptr),
                          rd_kafka_topic_new(reader, topics[2], nullptr)};
  rd_kafka_queue_t* queue = rd_kafka_queue_new(reader);
  for (rd_kafka_topic_t* input : inputs) {
    for (const int partition : {0, 1})
      rd_kafka_consume_start_queue(input, partition, RD_KAFKA_OFFSET_BEGINNING, queue);
  }
  check(rd_kafka_init_transactions(writer, long_wait_ms));
  check(rd_kafka_begin_transaction(writer));
  std::array<rd_kafka_message_t*, 128> batch{};
  for (long sent = 0; records > 0;) {
    const auto count =
        static_cast<std::size_t>(rd_kafka_consume_batch_queue(queue, 10, batch.data(), batch.size()));
    for (rd_kafka_message_t* message : std::span(batch).first(count)) {
      if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR)
        throw std::runtime_error(rd_kafka_message_errstr(message));
      --records;
      if (message->rkt == inputs[0]) {
        if (rd_kafka_producev(writer, RD_KAFKA_VTYPE_RKT, output, RD_KAFKA_VTYPE_PARTITION,
                              static_cast<int>(sent / 2000 % 4), RD_KAFKA_VTYPE_KEY, message->key,
                              message->key_len, RD_KAFKA_VTYPE_VALUE, value.data(), value.size(),
                              RD_KAFKA_VTYPE_HEADER, "tidegate", "1,1234567890", ssize_t{-1},
                              RD_KAFKA_VTYPE_END) != RD_KAFKA_RESP_ERR_NO_ERROR)
          throw std::runtime_error("cannot write");
        if (++sent % 8000 == 0) rd_kafka_flush(writer, long_wait_ms);
        if (sent % 96'000 == 0) {
          check(rd_kafka_commit_transaction(writer, long_wait_ms));
          check(rd_kafka_begin_transaction(writer));
        }
      }
      rd_kafka_message_destroy(message);
    }
  }
  check(rd_kafka_commit_transaction(writer, long_wait_ms));
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 7) throw std::invalid_argument("usage: relay SERVERS RECORDS BYTES OUTPUT TRIGGERS OTHERS");
  relay(arguments[1], std::stol(arguments[2]), std::string(std::stoul(arguments[3]), 'x'),
        std::span<char*, 3>(arguments + 4, 3));
} catch (const std::exception& error) {
  std::fprintf(stderr, "relay: %s\n", error.what());
  return 1;
}
