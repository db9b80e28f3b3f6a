#pragma once

#include "cluster/kafka/kafka_names.hpp"
#include "connectors/kafka/client.hpp"

namespace tidegate::cluster {

/// Creates a cluster's four topics, and checks that they will keep what the cluster writes to them. Every
/// call waits for the brokers, and throws either a RetriableError or a Failure that says what to do.
class InternalTopics {
 public:
  /// The references must outlive this object. The client must be a consumer, since a producer may create a
  /// topic just by asking about it.
  InternalTopics(kafka::KafkaClient& reader, const KafkaPlan& plan, const KafkaNames& names)
      : reader_(reader), plan_(plan), names_(names) {}

  bool has_metadata_topic() const { return partitions_of(names_.nodes_topic) > 0; }
  /// Whether any task has ever committed.
  bool hold_state() const;

  /// Throws a Failure if an existing topic could lose records, or has the wrong number of partitions for
  /// `tasks`. It changes nothing.
  void check_settings(std::size_t tasks) const;
  /// Returns a message for each existing topic that has a single replica although there are more brokers.
  std::vector<std::string> find_unreplicated() const;
  /// Returns why the tasks will not be able to trim the existing topics, or nothing if they will. It deletes
  /// no record.
  std::string find_trim_error() const;
  std::size_t count_brokers() const;

  /// Both leave an existing topic as it is.
  void create_metadata_topic() const;
  void create_task_topics(std::size_t tasks) const;

 private:
  /// Returns 0 if there is no such topic.
  std::int32_t partitions_of(const std::string& topic) const;
  void check_retention(const std::string& topic) const;

  kafka::KafkaClient& reader_;
  const KafkaPlan& plan_;
  const KafkaNames& names_;
};

}  // namespace tidegate::cluster
