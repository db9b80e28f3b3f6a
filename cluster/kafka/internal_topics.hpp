#pragma once

#include "cluster/kafka/kafka_names.hpp"
#include "connectors/kafka/client.hpp"

namespace tidegate::cluster {

/// The four topics of a cluster: it makes them, and checks that they will keep what the cluster puts there.
/// Every call waits for the brokers, and throws a Failure that says what to do, or a RetriableError.
class InternalTopics {
 public:
  /// The references must outlive it. The client must be a reader, which makes no topic by asking about it.
  InternalTopics(kafka::KafkaClient& reader, const KafkaPlan& plan, const KafkaNames& names)
      : reader_(reader), plan_(plan), names_(names) {}

  bool has_metadata_topic() const { return partitions_of(names_.nodes_topic) > 0; }
  /// Whether any task has ever committed.
  bool hold_state() const;

  /// Refuses the topics that exist and could lose records, or that do not fit the number of tasks. It changes
  /// nothing.
  void check_settings(std::size_t tasks) const;
  /// For each topic that exists with a single replica, though there are more brokers, a sentence that says
  /// so.
  std::vector<std::string> find_unreplicated() const;
  /// Why the tasks will not be able to trim the logs that exist; empty if they will. It deletes no record.
  std::string find_trim_error() const;
  std::size_t count_brokers() const;

  /// These two leave the topics alone that exist.
  void create_metadata_topic() const;
  void create_task_topics(std::size_t tasks) const;

 private:
  /// 0 if there is no such topic.
  std::int32_t partitions_of(const std::string& topic) const;
  void check_retention(const std::string& topic) const;

  kafka::KafkaClient& reader_;
  const KafkaPlan& plan_;
  const KafkaNames& names_;
};

}  // namespace tidegate::cluster
