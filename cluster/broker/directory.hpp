#pragma once

#include "cluster/agreement/definition.hpp"
#include "cluster/agreement/roster.hpp"
#include "cluster/broker/names.hpp"
#include "cluster/broker/own_topics.hpp"
#include "cluster/broker/partition_tail.hpp"
#include "connectors/kafka/patience.hpp"

namespace tidegate::cluster {

/// The compacted topic that holds a cluster's definition and its nodes' announcements. One thread uses it.
class Directory {
 public:
  struct Options {
    std::optional<std::size_t> tasks;  ///< Absent: any number fits.
    bool allow_state_loss = false;
    bool only_checks = false;  ///< Nothing is made or written, and the object is of no further use.
  };

  /// Makes the cluster and its topics, unless they exist. Throws a UsageError with the differences if this
  /// node does not fit it, and a Failure if it would repeat decisions or its topics could lose its state.
  Directory(const Plan& plan, const Names& names, const Options& options,
            kafka::StopRequested stop_requested);

  const Definition& definition() const { return *definition_; }
  const Roster& roster() const { return roster_; }

  /// Takes in what has been written since, and returns whether there was anything. It does not block.
  bool poll();
  /// These two do not wait, and may be lost: `roster` shows what arrived.
  void announce(const Announcement& node);
  void forget(const std::string& run);
  /// Waits a moment for them to be sent.
  void flush();

 private:
  void catch_up();
  void take(const rd_kafka_message_t& message);
  /// Unless there is no definition yet. Takes the cluster's number of tasks if `options` has none.
  void check_fit(const Plan& plan, const Options& options, Definition& wanted) const;
  void refuse_repeats(const Plan& plan) const;
  /// With `refuses`, it throws the first risk to the cluster's topics; else it warns of them all.
  void report_risks(bool refuses) const;
  /// Writes this definition, and reads on until the cluster has one with details.
  void propose(const Definition& wanted);
  void write(const std::string& key, std::string_view value);

  KafkaPlan kafka_;
  Names names_;
  kafka::StopRequested stop_requested_;
  kafka::Client reader_;
  kafka::Client writer_;
  OwnTopics topics_{reader_, kafka_, names_};
  std::optional<PartitionTail> tail_;
  std::int64_t next_ = RD_KAFKA_OFFSET_BEGINNING;
  std::optional<Definition> definition_;
  Roster roster_;
};

}  // namespace tidegate::cluster
