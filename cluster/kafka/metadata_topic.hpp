#pragma once

#include "base/retry.hpp"
#include "cluster/kafka/internal_topic_reader.hpp"
#include "cluster/kafka/internal_topics.hpp"
#include "cluster/kafka/kafka_names.hpp"
#include "cluster/metadata/definition.hpp"
#include "cluster/metadata/node_registry.hpp"
#include "cluster/metadata/pipeline_change.hpp"

namespace tidegate::cluster {

/// Reads and writes `NAME-nodes`, the compacted topic that holds a cluster's definition, the changes of its
/// pipeline, and its nodes' announcements. Only one thread may use it.
class MetadataTopic {
 public:
  struct Options {
    std::optional<std::size_t> tasks;  ///< If absent, the node accepts the cluster's number.
    bool allow_state_loss = false;
    /// Only run the checks: create and write nothing. The object is then of no further use.
    bool check_only = false;
  };

  /// Creates the cluster and its topics, unless they exist. Throws a UsageError with the differences if this
  /// node's pipeline does not match the cluster's. Throws a Failure if a new cluster would repeat decisions,
  /// or if its topics could lose its state.
  MetadataTopic(const Plan& plan, const KafkaNames& names, const Options& options,
                StopRequested stop_requested);

  const Definition& definition() const { return *definition_; }
  /// In the order of their numbers.
  const std::vector<PipelineChange>& changes() const { return changes_; }
  const NodeRegistry& registry() const { return registry_; }

  /// Applies the records that have arrived since the last call, and returns whether there were any. It does
  /// not block.
  bool poll();
  /// `announce` and `unregister` do not wait for the brokers, and their records may be lost. `registry` shows
  /// what has arrived.
  void announce(const NodeAnnouncement& node);
  void unregister(const std::string& instance_id);
  /// The record may be lost too. `changes` shows whether it, or another with its number, has arrived.
  void propose(const PipelineChange& change);
  /// Waits up to a few seconds for the records to be sent.
  void flush();

 private:
  void catch_up();
  void apply(const rd_kafka_message_t& message);
  /// Throws a UsageError if the cluster has a definition and `wanted` differs from it. If `options` gives no
  /// number of tasks, `wanted` first takes the cluster's.
  void check_compatible(const Plan& plan, const Options& options, Definition& wanted) const;
  void refuse_duplicate_output(const Plan& plan) const;
  /// Looks for ways in which the cluster's topics could lose state or grow without limit. With `refuses` it
  /// throws the first one, and otherwise it warns of each.
  void report_risks(bool refuses) const;
  /// Writes this definition, and reads the topic until the cluster has one with details. Another node's may
  /// win.
  void propose(const Definition& wanted);
  void write(const std::string& key, std::string_view value);

  KafkaPlan kafka_;
  KafkaNames names_;
  StopRequested stop_requested_;
  kafka::KafkaClient reader_;
  kafka::KafkaClient writer_;
  InternalTopics topics_{reader_, kafka_, names_};
  std::optional<InternalTopicReader> partition_;
  std::int64_t next_offset_ = RD_KAFKA_OFFSET_BEGINNING;
  std::optional<Definition> definition_;
  std::vector<PipelineChange> changes_;
  NodeRegistry registry_;
};

}  // namespace tidegate::cluster
