// usage: shuffle SERVERS NODE NODES TASKS USERS PAYMENTS DECISIONS INBOX CHANGES
// The least that librdkafka takes for one node of a cluster. Each second, each of its tasks commits a
// decision for each payment, its users to the inboxes of all tasks, and its own inbox to its log of changes.
// It parses nothing, and asks no other node. It runs until it is killed.

#include <chrono>
#include <cstdio>
#include <exception>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "clients.hpp"

namespace {

struct Topics {
  const char *users, *payments, *decisions, *inbox, *changes;
};

class Task {
 public:
  Task(const char* servers, const Topics& topics, int number, int tasks)
      : topics_(topics),
        number_(number),
        writer_(open_client(RD_KAFKA_PRODUCER,
                            {{"bootstrap.servers", servers},
                             {"transactional.id", (topics.decisions + std::to_string(number)).c_str()},
                             {"retry.backoff.ms", "20"}})),
        batches_(static_cast<std::size_t>(tasks)) {
    check(rd_kafka_init_transactions(writer_, long_wait_ms));
  }

  void take(const rd_kafka_message_t& message) {
    const std::string_view topic = rd_kafka_topic_name(message.rkt);
    const std::string_view value(static_cast<const char*>(message.payload), message.len);
    if (topic == topics_.users) batches_[std::hash<std::string_view>()(value) % batches_.size()] += value;
    if (topic == topics_.inbox) change_ += value;
    if (topic == topics_.payments) ++decisions_;
  }

  void commit() {
    static const std::string decision(450, 'x');
    check(rd_kafka_begin_transaction(writer_));
    for (; decisions_ > 0; --decisions_) send(topics_.decisions, RD_KAFKA_PARTITION_UA, decision);
    for (std::size_t task = 0; task < batches_.size(); ++task)
      send(topics_.inbox, static_cast<int>(task), std::exchange(batches_[task], {}));
    send(topics_.changes, number_, std::exchange(change_, {}));
    check(rd_kafka_commit_transaction(writer_, long_wait_ms));
  }

 private:
  void send(const char* topic, int partition, const std::string& value) {
    if (rd_kafka_producev(writer_, RD_KAFKA_VTYPE_TOPIC, topic, RD_KAFKA_VTYPE_PARTITION, partition,
                          RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_VALUE, value.data(),
                          value.size(), RD_KAFKA_VTYPE_END) != RD_KAFKA_RESP_ERR_NO_ERROR)
      throw std::runtime_error("cannot write");
  }

  Topics topics_;
  int number_;
  rd_kafka_t* writer_;
  std::vector<std::string> batches_;
  std::string change_;
  long decisions_ = 0;
};

[[noreturn]] void run(const char* servers, int node, int nodes, int all_tasks, const Topics& topics) {
  rd_kafka_t* reader =
      open_client(RD_KAFKA_CONSUMER, {{"bootstrap.servers", servers}, {"check.crcs", "true"}});
  rd_kafka_queue_t* queue = rd_kafka_queue_new(reader);
  std::map<int, Task> tasks;
  for (int task = node; task < all_tasks; task += nodes) {
    tasks.try_emplace(task, servers, topics, task, all_tasks);
    for (const char* topic : {topics.users, topics.payments, topics.inbox})
      rd_kafka_consume_start_queue(rd_kafka_topic_new(reader, topic, nullptr), task,
                                   RD_KAFKA_OFFSET_BEGINNING, queue);
  }
  std::array<rd_kafka_message_t*, 128> batch{};
  for (auto due = std::chrono::steady_clock::now();;
       std::this_thread::sleep_until(due += std::chrono::seconds{1})) {
    for (ssize_t count = 0;
         (count = rd_kafka_consume_batch_queue(queue, 0, batch.data(), batch.size())) > 0;) {
      for (rd_kafka_message_t* message : std::span(batch).first(static_cast<std::size_t>(count))) {
        if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR)
          throw std::runtime_error(rd_kafka_message_errstr(message));
        tasks.at(message->partition).take(*message);
        rd_kafka_message_destroy(message);
      }
    }
    for (auto& [number, task] : tasks) task.commit();
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 10)
    throw std::invalid_argument(
        "usage: shuffle SERVERS NODE NODES TASKS USERS PAYMENTS DECISIONS INBOX CHANGES");
  run(arguments[1], std::stoi(arguments[2]), std::stoi(arguments[3]), std::stoi(arguments[4]),
      {arguments[5], arguments[6], arguments[7], arguments[8], arguments[9]});
} catch (const std::exception& error) {
  std::fprintf(stderr, "shuffle: %s\n", error.what());
  return 1;
}
