#pragma once

#include <atomic>

#include "base/retry.hpp"
#include "cluster/kafka/group_membership.hpp"
#include "cluster/kafka/internal_topic_reader.hpp"
#include "cluster/kafka/pieces.hpp"
#include "connectors/kafka/producer.hpp"

namespace tidegate::cluster {

/// The two consumers through which all tasks of a node read their inboxes and their changes. Any thread may
/// use them.
struct LogReaders {
  /// `queue_bytes` is for each task.
  LogReaders(const KafkaPlan& plan, const KafkaNames& names, std::uint64_t queue_bytes);
  /// Drains the clients' event queues, which would otherwise grow without limit.
  void poll() const;

  kafka::KafkaClient inbox;
  kafka::KafkaClient changes;
};

/// The TaskLog of a real cluster: the task's partitions of the inbox and changes topics, and a transactional
/// producer.
///
/// A failure that starting the task again with a new log may cure is thrown as a RetriableError, and any
/// other as a Failure.
class KafkaTaskLog final : public TaskLog {
 public:
  /// What the logs of one node have in common. It must outlive them.
  struct Shared {
    const Plan& plan;
    const KafkaNames& names;
    const GroupMembership& membership;
    LogReaders& readers;
  };

  /// Fences the task's previous owner, and returns once that owner's last transaction has been committed or
  /// aborted. If given, `timeout` replaces the pipeline's `transaction.timeout.ms`.
  KafkaTaskLog(const Shared& shared, std::size_t task, StopRequested stop_requested,
               std::optional<std::chrono::milliseconds> timeout);

  std::int64_t first_change() override { return changes_.first; }
  void read_changes(std::int64_t offset, const std::function<void(const Entry&)>& visit) override;
  void open_inbox(std::int64_t offset) override;
  std::optional<Entry> receive() override;
  int descriptor() const override { return inbox_ ? inbox_->descriptor() : -1; }
  std::int64_t commit(const Transaction& transaction) override;
  void trim(std::int64_t inbox, std::int64_t changes) override;

  /// Whether a commit threw a RetriableError. The caller needs to ask, since the node passes on only the text
  /// of a commit's failure.
  bool had_retriable_error() const { return had_retriable_error_; }
  /// A longer transaction timeout for the task's next log, if a large transaction ran out of time, as it does
  /// under a quota.
  std::optional<std::chrono::milliseconds> longer_timeout() const { return longer_timeout_; }

 private:
  using Error = kafka::Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

  void commit_while_owner(const Transaction& transaction);
  /// Runs the transaction once. Returns false, having aborted it, if the group has moved on to a later
  /// generation.
  bool try_commit(const Transaction& transaction, const GroupMembership::Generation& generation);
  void suggest_longer_timeout(const Transaction& transaction, kafka::Steady::duration took);
  void report_trims();
  void send_entry(const std::string& topic, std::size_t task, std::string_view entry);
  kafka::PartitionList offsets_of(const Transaction& transaction) const;
  /// Calls a step of a transaction again for as long as librdkafka calls its error retriable, within the
  /// transaction's timeout.
  Error retry_step(const std::function<rd_kafka_error_t*(rd_kafka_t*)>& step);
  void throw_if_error(std::string_view what, const Error& error);

  Shared shared_;
  std::size_t task_;
  StopRequested stop_requested_;
  kafka::Producer producer_;
  /// The header that tells this pipeline's output records from those of another with the same names.
  std::string origin_header_;
  std::size_t piece_bytes_;
  kafka::Queue trim_replies_;
  kafka::Steady::time_point trimmed_at_;
  int failed_trims_ = 0;  ///< How many trims in a row have failed.
  std::optional<std::chrono::milliseconds> longer_timeout_;
  OffsetRange changes_;
  std::optional<InternalTopicReader> inbox_;
  PieceJoiner inbox_pieces_;
  bool has_failed_ = false;
  std::atomic<bool> had_retriable_error_ = false;
};

}  // namespace tidegate::cluster
