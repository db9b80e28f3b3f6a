#include "runtime/kafka/topic_outputs.hpp"

#include "runtime/kafka/journal.hpp"
#include "runtime/kafka/producer.hpp"
#include "runtime/kafka/settings.hpp"
#include "runtime/outputs/destinations.hpp"

namespace tidegate::kafka {
namespace {

class AtLeastOnce final : public TopicOutputs {
 public:
  AtLeastOnce(const KafkaPlan& plan, const std::vector<std::string>& topics, const OutputOptions& options)
      : store_(options.store), producer_(plan, topics, {{"linger.ms", "1"}}, {}, options.stop_requested) {}

  void write(std::size_t output, std::string_view lines) override { producer_.send_lines(output, lines); }
  void cut() override { producer_.cut(); }

  void commit(Snapshot& snapshot) override {
    producer_.await_cut();
    if (store_ != nullptr) store_->commit(snapshot);
    producer_.count_partitions();
  }

 private:
  SnapshotStore* store_;
  Producer producer_;
};

}  // namespace

std::unique_ptr<TopicOutputs> open_topic_outputs(const Plan& plan, const OutputOptions& options) {
  std::vector<std::string> topics;
  for (const Destination& to : destinations_of(plan)) topics.emplace_back(topic_of(to.path));
  const bool writes = writes_topics(plan);
  if (writes && !plan.kafka.at_least_once) return open_exactly_once(plan, topics, options);
  if (options.store != nullptr && Prepared::exists(*options.store)) {
    if (!has_brokers(plan.kafka)) {
      throw Failure(
          options.store->directory().string() +
          ": only the brokers know whether the last checkpoint counts; keep [kafka] for one more start");
    }
    open_exactly_once(plan, {}, options);
  }
  return writes ? std::make_unique<AtLeastOnce>(plan.kafka, topics, options) : nullptr;
}

}  // namespace tidegate::kafka
