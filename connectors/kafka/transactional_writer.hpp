#pragma once

#include <limits>

#include "connectors/kafka/checkpoint_markers.hpp"
#include "connectors/kafka/producer.hpp"
#include "messages/outputs.hpp"

namespace tidegate::kafka {

/// The producer for transactions with this id. It has not yet fenced anybody.
std::unique_ptr<Producer> make_transactional_producer(const KafkaPlan& plan,
                                                      const std::vector<std::string>& topics,
                                                      const std::string& id, StopRequested stop_requested);

/// Writes lines to their topics once, through lost replies, timeouts, quotas and restarts of the brokers.
/// One thread uses it at a time.
class TransactionalWriter {
 public:
  /// Ends any transaction that an earlier producer with this id left open, and shuts that producer out.
  /// `key` is the key of the markers.
  TransactionalWriter(const Plan& plan, std::vector<std::string> topics, std::string id, std::string key,
                      StopRequested stop_requested);

  CheckpointMarker last_marker() const;
  /// Throws a Failure if another process has written a marker after `own`.
  void fail_if_overtaken(const CheckpointMarker& own) const;

  /// Returns once the lines are committed with the marker `next`. `previous` is the last one that was
  /// committed, which may be of a part of these lines. They take one transaction, unless they prove too many
  /// for its timeout; `before_split` is then called once, before a part of them is committed. After a
  /// Failure, only `last_marker` of a new object tells how far they came.
  void commit(const std::vector<Lines>& lines, CheckpointMarker previous, const CheckpointMarker& next,
              std::function<void()> before_split = nullptr);

 private:
  void connect(Deadline& deadline);
  /// Commits the next of the lines, and returns their marker.
  CheckpointMarker commit_part(const std::vector<Lines>& lines, const CheckpointMarker& previous,
                               const CheckpointMarker& next, std::function<void()>& before_split);
  void run_transaction(const std::vector<LinesView>& lines, const CheckpointMarker& marker,
                       Deadline& deadline);
  /// Calls a step again while librdkafka says that it may be, for at most a transaction's timeout.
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
  /// What the brokers can be expected to take within the timeout.
  std::size_t max_part_bytes_ = std::numeric_limits<std::size_t>::max();
  std::size_t quick_parts_ = 0;  ///< How many in a row took only a fraction of it.
};

}  // namespace tidegate::kafka
