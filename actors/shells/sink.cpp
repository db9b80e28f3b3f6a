#include "actors/inspect/probes.hpp"
#include "actors/inspect/recent_output.hpp"
#include "actors/output/change_merger.hpp"
#include "actors/shells/shell.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate {
namespace {

/// Writes records to their outputs. A failed write ends the actor, so that nothing is written after a gap.
class Sink final : public Shell<SinkActor> {
 public:
  Sink(caf::actor_config& config, const Wiring* wiring, std::vector<RecordWriter*> outputs)
      : Shell(config, wiring), outputs_(std::move(outputs)) {}

  const char* name() const override { return "sink"; }

  Behavior make_behavior() override {
    return {[this](OutputDelivery& delivery) { gather(std::move(delivery)); },
            [this](const Probe& probe) {
              flush();
              answer_probe(probe, mailbox().size());
            }};
  }

 private:
  /// Combines a small batch with those that follow it in the mailbox, to save writes.
  void gather(OutputDelivery delivery) {
    constexpr std::size_t plenty = std::size_t{32} << 10U;
    OutputBatch& gathered = gathered_.records;
    if (delivery.records.output != gathered.output || delivery.records.lines().size() >= plenty) flush();
    if (gathered.empty()) {
      gathered_ = std::move(delivery);
    } else {
      gathered.append(delivery.records);
    }
    if (gathered.lines().size() >= plenty || mailbox().empty()) flush();
  }

  void flush() {
    if (gathered_.records.empty()) return;
    OutputDelivery delivery = std::exchange(gathered_, {});
    const auto records = std::make_shared<const OutputBatch>(std::move(delivery.records));
    if (RecordWriter* writer = outputs_[records->output]) writer->take(records);
    wiring().shared_status.remove_unwritten(records->lines().size());
    // Landed rows are no lines.
    if (records->output >= landed_output(wiring().topology.plan, 0)) return;
    if (records->as_json) records->as_json->output = records->output;
    if (RecentOutput* recent = wiring().shared_status.recent_output())
      recent->append(records->as_json ? records->as_json : records);
  }

  std::vector<RecordWriter*> outputs_;
  OutputDelivery gathered_;
};

/// The actor around a ChangeMerger.
class Publisher final : public Shell<PublisherActor> {
 public:
  Publisher(caf::actor_config& config, const Wiring* wiring, std::unique_ptr<ChangeMerger> merger)
      : Shell(config, wiring), merger_(std::move(merger)) {}

  const char* name() const override { return "publisher"; }

  Behavior make_behavior() override {
    return {[this](ChangeBatch& batch) {
              OutputBatch records = merger_->add(std::move(batch));
              const std::size_t feature = merger_->feature();
              if (wiring().stores != nullptr && wiring().topology.plan.features[feature].publish->store) {
                wiring().stores->write(feature, std::move(records));
              } else {
                emit(output::first_feature + feature, records);
              }
            },
            [this](const Probe& probe) { answer_probe(probe, mailbox().size()); },
            [this](const Barrier&) { post_snapshot(*merger_); }};
  }

 private:
  std::unique_ptr<ChangeMerger> merger_;
};

}  // namespace

SinkActor spawn_sink(caf::actor_system& system, const Wiring& wiring, std::vector<RecordWriter*> outputs) {
  return system.spawn<Sink, shell_options>(&wiring, std::move(outputs));
}

PublisherActor spawn_publisher(caf::actor_system& system, const Wiring& wiring,
                               std::unique_ptr<ChangeMerger> merger) {
  return system.spawn<Publisher, shell_options>(&wiring, std::move(merger));
}

}  // namespace tidegate
