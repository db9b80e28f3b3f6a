#include "connectors/kafka/kafka_committer.hpp"

#include "connectors/kafka/group_offsets.hpp"
#include "connectors/kafka/host_lock.hpp"
#include "connectors/kafka/settings.hpp"
#include "plan/destinations.hpp"

namespace tidegate::kafka {

KafkaCommitter::KafkaCommitter(const Plan& plan, const OutputOptions& options, bool live)
    : store_(options.store),
      host_lock_(lock_topics_on_host(plan, options)),
      outputs_(open_topic_outputs(plan, options)) {
  for (const Destination& to : destinations_of(plan)) {
    writers_.push_back(topic_of(to.path).empty() ? nullptr : outputs_.get());
  }
  if (!live || !reads_topics(plan)) return;
  const std::string group = name_or_default(plan, "group.id");
  if (!plan.kafka.settings.contains("group.id")) inform("offsets are committed to the group `" + group + "`");
  offsets_ = std::make_unique<GroupOffsets>(plan.kafka, group);
}

KafkaCommitter::~KafkaCommitter() = default;

void KafkaCommitter::cut(Checkpoint& checkpoint) {
  cursors_ = std::move(checkpoint.cursors);
  if (outputs_) outputs_->cut();
}

void KafkaCommitter::commit(Snapshot& snapshot) {
  if (outputs_) {
    outputs_->commit(snapshot);
  } else if (store_ != nullptr) {
    store_->commit(snapshot);
  }
  if (offsets_) offsets_->commit(cursors_);
}

void KafkaCommitter::commit_offsets(const std::vector<std::string>& cursors) {
  if (offsets_) offsets_->commit(cursors);
}

void KafkaCommitter::finish(std::uint64_t /*last_checkpoint*/) {
  if (outputs_) outputs_->finish();
  if (offsets_) offsets_->flush();
}

}  // namespace tidegate::kafka
