#include "runtime/stores/stores.hpp"

#include "messages/outputs.hpp"
#include "runtime/stores/store_reader.hpp"
#include "runtime/stores/store_writer.hpp"

namespace tidegate {

Stores::Stores(const Topology& topology, const Clock& clock, std::function<void()> wake)
    : topology_(topology), wake_(std::move(wake)), readers_(topology.plan.features.size()) {
  for (const Need& need : topology.needs) {
    const FeaturePlan& feature = topology.plan.features[need.plan->feature];
    std::unique_ptr<StoreReader>& reader = readers_[need.plan->feature];
    if (reader || !need.reads_store || !feature.store) continue;
    reader = std::make_unique<StoreReader>(topology, feature, *feature.store, clock,
                                           [this](const AnswerBatch& batch) { post(batch); });
  }
}

Stores::~Stores() = default;

std::vector<LineWriter*> Stores::front(std::vector<LineWriter*> outputs) {
  std::size_t number = output::first_feature;
  for (const FeaturePlan& feature : topology_.plan.features) {
    LineWriter*& output = outputs[number++];
    std::unique_ptr<StoreWriter>& writer = writers_.emplace_back();
    if (!feature.publish || !feature.publish->store) continue;
    writer = std::make_unique<StoreWriter>(feature, *feature.publish->store, output);
    output = writer.get();
  }
  return outputs;
}

void Stores::submit(std::vector<StoreRead> reads) {
  for (StoreRead& read : reads) {
    StoreReader& reader = *readers_[topology_.needs[read.answer.id.need].plan->feature];
    reader.submit(std::move(read));
  }
}

void Stores::post(const AnswerBatch& batch) {
  {
    const std::lock_guard lock(mutex_);
    answers_.resize(topology_.options.shards);
    for (const Answer& answer : batch.answers) answers_[answer.id.router].add(answer, batch.bytes);
  }
  wake_();
}

std::vector<AnswerBatch> Stores::take_answers() {
  const std::lock_guard lock(mutex_);
  return std::exchange(answers_, {});
}

}  // namespace tidegate
