#pragma once

#include <atomic>

#include "base/retry.hpp"
#include "cluster/kafka/group_membership.hpp"
#include "cluster/kafka/internal_topic_reader.hpp"
#include "cluster/kafka/pieces.hpp"
#include "connectors/kafka/producer.hpp"

namespace tidegate::cluster {

/// The two clients through which all tasks of a node read their logs. Any thread may use them.
struct LogReaders {
  LogReaders(const KafkaPlan& plan, const KafkaNames& names);
  /// Drops the events that would pile up.
  void poll() const;

  kafka::KafkaClient inbox;
  kafka::KafkaClient changes;
};

/// A task's log at the brokers. What a new log may cure is thrown as a kafka::Setback.
class KafkaTaskLog final : public TaskLog {
 public:
  struct Shared {
    const Plan& plan;
    const KafkaNames& names;
    const GroupMembership& membership;
    LogReaders& readers;
  };

  /// Returns when the earlier owner is shut out and its last transaction has ended one way or the other.
  /// `timeout` replaces the pipeline's `transaction.timeout.ms`.
  KafkaTaskLog(const Shared& shared, std::size_t task, StopRequested stop_requested,
               std::optional<std::chrono::milliseconds> timeout);

  std::int64_t first_change() override { return changes_.first; }
  void read_changes(std::int64_t offset, const std::function<void(const Entry&)>& visit) override;
  void open_inbox(std::int64_t offset) override;
  std::optional<Entry> receive() override;
  int descriptor() const override { return inbox_ ? inbox_->descriptor() : -1; }
  std::int64_t commit(const Transaction& transaction) override;
  void trim(std::int64_t inbox, std::int64_t changes) override;

  /// Whether a commit has met a RetriableError, which the node passes on only as text.
  bool had_retriable_error() const { return had_retriable_error_; }
  /// If a large transaction ran out of time, as it does under a quota: a timeout for the next log to try.
  std::optional<std::chrono::milliseconds> longer_timeout() const { return longer_timeout_; }

 private:
  using Error = kafka::Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

  void commit_while_owner(const Transaction& transaction);
  /// False if the group has moved on from the ticket's generation.
  bool try_commit(const Transaction& transaction, const GroupMembership::Generation& generation);
  void suggest_longer_timeout(const Transaction& transaction, kafka::Steady::duration took);
  void report_trims();
  void send_entry(const std::string& topic, std::size_t task, std::string_view entry);
  kafka::PartitionList offsets_of(const Transaction& transaction) const;
  /// Calls a step again while librdkafka says that it may be.
  Error retry_step(const std::function<rd_kafka_error_t*(rd_kafka_t*)>& step);
  void throw_if_error(std::string_view what, const Error& error);

  Shared shared_;
  std::size_t task_;
  StopRequested stop_requested_;
  kafka::Producer producer_;
  std::string stamp_;  ///< Tells these outputs from those of another pipeline with the same names.
  std::size_t piece_bytes_;
  kafka::Queue trim_replies_;
  kafka::Steady::time_point trimmed_at_;
  int failed_trims_ = 0;  ///< In a row.
  std::optional<std::chrono::milliseconds> longer_timeout_;
  OffsetRange changes_;
  std::optional<InternalTopicReader> inbox_;
  PieceJoiner inbox_pieces_;
  bool has_failed_ = false;
  std::atomic<bool> had_retriable_error_ = false;
};

}  // namespace tidegate::cluster
