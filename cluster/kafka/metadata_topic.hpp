#pragma once

#include "base/retry.hpp"
#include "cluster/kafka/internal_topic_reader.hpp"
#include "cluster/kafka/internal_topics.hpp"
#include "cluster/kafka/kafka_names.hpp"
#include "cluster/metadata/definition.hpp"
#include "cluster/metadata/node_registry.hpp"

namespace tidegate::cluster {

/// The compacted topic that holds a cluster's definition and its nodes' announcements. One thread uses it.
class MetadataTopic {
 public:
  struct Options {
    std::optional<std::size_t> tasks;  ///< Absent: any number fits.
    bool allow_state_loss = false;
    bool check_only = false;  ///< Nothing is made or written, and the object is of no further use.
  };

  /// Makes the cluster and its topics, unless they exist. Throws a UsageError with the differences if this
  /// node does not fit it, and a Failure if it would repeat decisions or its topics could lose its state.
  MetadataTopic(const Plan& plan, const KafkaNames& names, const Options& options,
                StopRequested stop_requested);

  const Definition& definition() const { return *definition_; }
  const NodeRegistry& registry() const { return registry_; }

  /// Takes in what has been written since, and returns whether there was anything. It does not block.
  bool poll();
  /// These two do not wait, and may be lost: `roster` shows what arrived.
  void announce(const NodeAnnouncement& node);
  void unregister(const std::string& run);
  /// Waits a moment for them to be sent.
  void flush();

 private:
  void catch_up();
  void apply(const rd_kafka_message_t& message);
  /// Unless there is no definition yet. Takes the cluster's number of tasks if `options` has none.
  void check_compatible(const Plan& plan, const Options& options, Definition& wanted) const;
  void refuse_duplicate_output(const Plan& plan) const;
  /// With `refuses`, it throws the first risk to the cluster's topics; else it warns of them all.
  void report_risks(bool refuses) const;
  /// Writes this definition, and reads on until the cluster has one with details.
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
  NodeRegistry registry_;
};

}  // namespace tidegate::cluster
