#include "connectors/kafka/transactional_writer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "actors/output/recovered_records.hpp"
#include "connectors/kafka/origin_header.hpp"
#include "connectors/kafka/tail_reader.hpp"

namespace tidegate::kafka {
namespace {

using Error = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

constexpr int step_ms = 1000;

/// The lines of one transaction.
struct Part {
  std::vector<RecordRange> lines;
  std::size_t bytes = 0;
};

/// Skips the first `skipped` bytes, and takes records until they reach `most_bytes`. Markers count bytes
/// as a prepared checkpoint holds them.
Part take_part(const std::vector<SharedOutput>& all, std::size_t skipped, std::size_t most_bytes) {
  Part part;
  for (const SharedOutput& records : all) {
    RecordRange range{records.get()};
    for (; range.begin < records->size() && skipped > 0; ++range.begin)
      skipped -= std::min(skipped, saved_size(*records, range.begin));
    for (range.end = range.begin; range.end < records->size() && part.bytes < most_bytes; ++range.end)
      part.bytes += saved_size(*records, range.end);
    if (range.end > range.begin) part.lines.push_back(range);
  }
  return part;
}

}  // namespace

std::unique_ptr<Producer> make_transactional_producer(const KafkaPlan& plan,
                                                      const std::vector<std::string>& topics,
                                                      const std::string& id, StopRequested stop_requested) {
  // The retry backoff is short, since the brokers reject a transaction only for the milliseconds in which
  // they finish the previous one. The linger is long, so that a round of `send_in_batches` is whole before it
  // goes out; the flush at its end, or the commit, sends it at once.
  return std::make_unique<Producer>(plan, topics, Settings{{"retry.backoff.ms", "20"}, {"linger.ms", "100"}},
                                    Settings{{"transactional.id", id}}, std::move(stop_requested));
}

TransactionalWriter::TransactionalWriter(const Plan& plan, std::vector<std::string> topics, std::string id,
                                         std::string key, StopRequested stop_requested)
    : plan_(plan.kafka),
      trigger_topics_(trigger_topics(plan)),
      topics_(std::move(topics)),
      transactional_id_(std::move(id)),
      marker_key_(std::move(key)),
      marker_topic_(marker_topic(transactional_id_)),
      stop_requested_(std::move(stop_requested)) {
  make_marker_topic(plan_, marker_topic_);
  Deadline deadline(max_outage, stop_requested_);
  connect(deadline);
}

CheckpointMarker TransactionalWriter::last_marker() const {
  TailReader tail_reader(plan_);
  return read_marker(tail_reader, marker_topic_, marker_key_);
}

void TransactionalWriter::fail_if_overtaken(const CheckpointMarker& own) const {
  TailReader tail_reader(plan_);
  const std::optional<KeyedMarker> newest = read_newest_marker(tail_reader, marker_topic_);
  if (newest && newest->is_beyond(marker_key_, own)) fail_as_replaced();
}

void TransactionalWriter::connect(Deadline& deadline) {
  producer_ = make_transactional_producer(plan_, topics_, transactional_id_, stop_requested_);
  timeout_ = producer_->client().duration_setting("transaction.timeout.ms");
  producer_->client().await_topic(marker_topic_);
  run_step("start transactions", rd_kafka_init_transactions, deadline);
}

void TransactionalWriter::run_step(std::string_view what, rd_kafka_error_t* (*step)(rd_kafka_t*, int),
                                   Deadline& deadline) {
  const KafkaClient& client = producer_->client();
  Deadline step_deadline(timeout_);
  while (const Error error{step(client.get(), step_ms)}) {
    if (rd_kafka_error_is_retriable(error.get()) != 0 && !step_deadline.has_passed() &&
        !deadline.has_passed())
      continue;
    rd_kafka_poll(client.get(), 0);
    producer_->throw_if_undelivered();
    const std::string message = client.without_secrets(
        fmt::format("cannot {} as `{}`: {}", what, transactional_id_, rd_kafka_error_string(error.get())));
    if (is_permanent(rd_kafka_error_code(error.get()))) throw Failure(message);
    throw RetriableError(message);
  }
}

void TransactionalWriter::run_transaction(const std::vector<RecordRange>& lines,
                                          const CheckpointMarker& marker, Deadline& deadline) {
  run_step(
      "begin a transaction", [](rd_kafka_t* handle, int) { return rd_kafka_begin_transaction(handle); },
      deadline);
  // The marker goes first, so that a process that starts meanwhile sees the open transaction and does not
  // fence it.
  producer_->send(producer_->client().topic(marker_topic_), 0, {marker_key_, marker.json()});
  producer_->send_in_batches(lines, OriginHeader{marker.number, trigger_topics_}.text());
  run_step("commit a transaction", rd_kafka_commit_transaction, deadline);
}

bool TransactionalWriter::is_fenced() const {
  std::array<char, 1> ignored{};
  const ErrorCode code = rd_kafka_fatal_error(producer_->client().get(), ignored.data(), ignored.size());
  return code == RD_KAFKA_RESP_ERR__FENCED || code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
         code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
}

void TransactionalWriter::fail_as_replaced() const {
  throw Failure(fmt::format(
      "another process has taken over the transactional id `{}`, so this one stops. If they are different "
      "pipelines, give each its own `transactional.id` in [kafka].",
      transactional_id_));
}

void TransactionalWriter::commit(const std::vector<SharedOutput>& lines, CheckpointMarker previous,
                                 const CheckpointMarker& next, std::function<void()> before_split) {
  try {
    do {
      previous = commit_part(lines, previous, next, before_split);
    } while (previous.bytes_left > 0);
  } catch (...) {
    // The producer's queue may still point into the borrowed lines.
    producer_.reset();
    throw;
  }
}

CheckpointMarker TransactionalWriter::commit_part(const std::vector<SharedOutput>& lines,
                                                  const CheckpointMarker& previous,
                                                  const CheckpointMarker& next,
                                                  std::function<void()>& before_split) {
  constexpr std::size_t least_bytes = 4096;
  constexpr std::size_t shrinkage = 8;
  // A quota lets a burst through, so one quick part proves nothing.
  constexpr std::size_t quick_parts_to_grow = 4;
  std::size_t total = 0;
  for (const SharedOutput& records : lines) {
    for (std::size_t record = 0; record < records->size(); ++record) total += saved_size(*records, record);
  }
  const std::size_t left = previous.is_of_checkpoint(next) ? previous.bytes_left : total;
  if (left > total) throw Failure("the state is damaged: a prepared checkpoint lacks some of its lines");
  Deadline deadline(max_outage, stop_requested_);
  Backoff backoff(std::chrono::milliseconds{200}, std::chrono::milliseconds{800});
  while (true) {
    auto began = Steady::now();
    Part part;
    try {
      if (!producer_) {
        // Connecting would fence a process that has taken over, so that is checked first. A marker without
        // lines is this process's own takeover, and needs no check.
        if (total > 0) fail_if_overtaken(next);
        connect(deadline);
        const CheckpointMarker found = last_marker();
        if (found.is_of_checkpoint(next) && found != previous) {
          inform(fmt::format("transaction {} had been committed", next.number));
          return found;
        }
        if (total > 0 && found.number > previous.number) fail_as_replaced();
      }
      producer_->refresh_partition_counts();
      part = take_part(lines, total - left, max_part_bytes_);
      const CheckpointMarker marker{next.number, next.run_id, left - part.bytes};
      if (marker.bytes_left > 0 && before_split) std::exchange(before_split, nullptr)();
      began = Steady::now();
      run_transaction(part.lines, marker, deadline);
      quick_parts_ =
          marker.bytes_left > 0 && Steady::now() < began + timeout_ / shrinkage ? quick_parts_ + 1 : 0;
      if (quick_parts_ > 0 && quick_parts_ % quick_parts_to_grow == 0) max_part_bytes_ *= 2;
      return marker;
    } catch (const RetriableError& error) {
      // The brokers also fence a producer whose transaction has timed out. Only then may this one reconnect:
      // fenced before the timeout, it has been replaced.
      if (producer_ && is_fenced() && Steady::now() < began + timeout_) fail_as_replaced();
      if (deadline.has_passed()) throw;
      // Under a quota, a transaction of the same size would time out again.
      const bool shrinks = part.bytes > least_bytes && Steady::now() > began + timeout_ / 2;
      if (shrinks) max_part_bytes_ = std::max(part.bytes / shrinkage, least_bytes);
      warn(fmt::format("{}; transaction {} is sent again unless it was committed{}", error.what(),
                       next.number, shrinks ? fmt::format(", in parts of {} bytes", max_part_bytes_) : ""));
      producer_.reset();
      deadline.sleep(backoff.next());
    } catch (const Failure&) {
      // Without an abort, consumers would be blocked until the transaction times out.
      if (producer_) const Error ignored{rd_kafka_abort_transaction(producer_->client().get(), 3 * step_ms)};
      throw;
    }
  }
}

}  // namespace tidegate::kafka
