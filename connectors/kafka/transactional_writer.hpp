#pragma once

#include <limits>

#include "connectors/kafka/checkpoint_markers.hpp"
#include "connectors/kafka/producer.hpp"
#include "messages/outputs.hpp"

namespace tidegate::kafka {

/// Makes the producer for this transactional id. It fences no other producer until its transactions are
/// initialized.
std::unique_ptr<Producer> make_transactional_producer(const KafkaPlan& plan,
                                                      const std::vector<std::string>& topics,
                                                      const std::string& id, StopRequested stop_requested);

/// Writes lines to their topics exactly once, despite lost replies, timeouts, quotas and restarts of the
/// brokers. One thread uses it at a time.
class TransactionalWriter {
 public:
  /// Fences any earlier producer with the transactional id `id`, and ends the transaction that it left open.
  /// `key` is the key of the markers.
  TransactionalWriter(const Plan& plan, std::vector<std::string> topics, std::string id, std::string key,
                      StopRequested stop_requested);

  CheckpointMarker last_marker() const;
  /// Throws a Failure if another process has written a marker after `own`.
  void fail_if_overtaken(const CheckpointMarker& own) const;

  /// Returns once the lines are committed with the marker `next`. `previous` is the last committed marker,
  /// which may belong to a part of these lines. The lines take one transaction, unless they prove too many
  /// for its timeout; `before_split` is then called once, before the first part is committed. After a
  /// Failure, only `last_marker` of a new writer tells how much was committed.
  void commit(const std::vector<SharedOutput>& lines, CheckpointMarker previous, const CheckpointMarker& next,
              std::function<void()> before_split = nullptr);

 private:
  void connect(Deadline& deadline);
  /// Commits the next part of the lines, retrying with a new producer, and returns the part's marker.
  CheckpointMarker commit_part(const std::vector<SharedOutput>& lines, const CheckpointMarker& previous,
                               const CheckpointMarker& next, std::function<void()>& before_split);
  void run_transaction(const std::vector<RecordRange>& lines, const CheckpointMarker& marker,
                       Deadline& deadline);
  /// Repeats a step while librdkafka calls its error retriable, for at most the transaction timeout.
  void run_step(std::string_view what, rd_kafka_error_t* (*step)(rd_kafka_t*, int), Deadline& deadline);
  bool is_fenced() const;
  [[noreturn]] void fail_as_replaced() const;

  KafkaPlan plan_;
  std::vector<std::uint64_t> trigger_topics_;
  std::vector<std::string> topics_;
  std::string transactional_id_;
  std::string marker_key_;
  std::string marker_topic_;
  StopRequested stop_requested_;
  std::unique_ptr<Producer> producer_;
  std::chrono::milliseconds timeout_{};
  /// How many bytes the brokers can be expected to take within the transaction timeout.
  std::size_t max_part_bytes_ = std::numeric_limits<std::size_t>::max();
  std::size_t quick_parts_ = 0;  ///< How many parts in a row took only a fraction of the timeout.
};

}  // namespace tidegate::kafka
