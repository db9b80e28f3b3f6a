#include "runtime/kafka/transactions.hpp"

#include <fmt/core.h>

#include <thread>

namespace tidegate::kafka {
namespace {

using Error = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

constexpr int step_ms = 1000;

}  // namespace

Transactions::Transactions(KafkaPlan plan, std::vector<std::string> topics, std::string id, std::string key,
                           StopRequested stop_requested)
    : plan_(std::move(plan)),
      topics_(std::move(topics)),
      id_(std::move(id)),
      key_(std::move(key)),
      marker_topic_(marker_topic(id_)),
      stop_requested_(std::move(stop_requested)) {
  make_marker_topic(plan_, marker_topic_);
  Patience patience(stop_requested_);
  connect(patience);
}

void Transactions::connect(Patience& patience) {
  // The brokers turn a transaction away until they have finished the last, which takes milliseconds.
  // A wave must not start to go out before it is whole; its end, or the commit, sends it at once.
  producer_ =
      std::make_unique<Producer>(plan_, topics_, Settings{{"retry.backoff.ms", "20"}, {"linger.ms", "100"}},
                                 Settings{{"transactional.id", id_}}, stop_requested_);
  producer_->client().await_topic(marker_topic_);
  finish("start transactions", rd_kafka_init_transactions, patience);
}

void Transactions::finish(std::string_view what, rd_kafka_error_t* (*step)(rd_kafka_t*, int),
                          Patience& patience) {
  const Client& client = producer_->client();
  const auto deadline = Steady::now() + client.duration("transaction.timeout.ms");
  while (const Error error{step(client.get(), step_ms)}) {
    if (rd_kafka_error_is_retriable(error.get()) != 0 && Steady::now() < deadline && !patience.is_over())
      continue;
    rd_kafka_poll(client.get(), 0);
    producer_->throw_if_undelivered();
    const std::string message = client.without_secrets(
        fmt::format("cannot {} as `{}`: {}", what, id_, rd_kafka_error_string(error.get())));
    if (is_permanent(rd_kafka_error_code(error.get()))) throw Failure(message);
    throw Setback(message);
  }
}

void Transactions::attempt(const std::vector<Lines>& lines, const Marker& marker, Patience& patience) {
  finish(
      "begin a transaction", [](rd_kafka_t* handle, int) { return rd_kafka_begin_transaction(handle); },
      patience);
  producer_->send_in_waves(lines);
  producer_->send(producer_->client().topic(marker_topic_), 0, {key_, marker.json()});
  finish("commit a transaction", rd_kafka_commit_transaction, patience);
}

bool Transactions::is_fenced() const {
  std::array<char, 1> ignored{};
  const Code code = rd_kafka_fatal_error(producer_->client().get(), ignored.data(), ignored.size());
  return code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
         code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
}

void Transactions::fail_as_replaced() const {
  throw Failure(fmt::format(
      "another process has taken over the transactional id `{}`, so this one stops. If they are different "
      "pipelines, give each its own `transactional.id` in [kafka].",
      id_));
}

void Transactions::commit(const std::vector<Lines>& lines, const Marker& previous, const Marker& next) {
  try {
    insist(lines, previous, next);
  } catch (...) {
    // It may still point into the lines.
    producer_.reset();
    throw;
  }
}

void Transactions::insist(const std::vector<Lines>& lines, const Marker& previous, const Marker& next) {
  for (Patience patience(stop_requested_);;) {
    auto began = Steady::now();
    try {
      if (!producer_) {
        connect(patience);
        const Marker found = last_marker();
        if (found == next) return inform(fmt::format("transaction {} had been committed", next.number));
        if (found != previous && found.number > previous.number) fail_as_replaced();
      }
      producer_->count_partitions();
      began = Steady::now();
      return attempt(lines, next, patience);
    } catch (const Setback& setback) {
      // The brokers also fence a producer whose transaction has timed out. Only that one may come back.
      if (producer_ && is_fenced() &&
          Steady::now() < began + producer_->client().duration("transaction.timeout.ms")) {
        fail_as_replaced();
      }
      if (patience.is_over()) throw;
      warn(fmt::format("{}; transaction {} is sent again unless it was committed", setback.what(),
                       next.number));
      producer_.reset();
      std::this_thread::sleep_for(std::chrono::milliseconds{200});
    } catch (const Failure&) {
      // Readers would otherwise wait for its timeout.
      if (producer_) const Error ignored{rd_kafka_abort_transaction(producer_->client().get(), 3 * step_ms)};
      throw;
    }
  }
}

}  // namespace tidegate::kafka
