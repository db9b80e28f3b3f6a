#include "actors/inspect/probes.hpp"
#include "actors/inspect/recent_output.hpp"
#include "actors/output/change_merger.hpp"
#include "actors/shells/shell.hpp"

namespace tidegate {
namespace {

/// Writes lines to their outputs. A failed write ends the actor, so that nothing is written after a gap.
class Sink final : public Shell<SinkActor> {
 public:
  Sink(caf::actor_config& config, const Wiring* wiring, std::vector<LineWriter*> outputs)
      : Shell(config, wiring), outputs_(std::move(outputs)) {}

  const char* name() const override { return "sink"; }

  Behavior make_behavior() override {
    return {[this](Lines& lines) { gather(std::move(lines)); },
            [this](const Probe& probe) {
              flush();
              answer_probe(probe, mailbox().size());
            }};
  }

 private:
  /// Combines a small batch with those that follow it in the mailbox, to save writes.
  void gather(Lines lines) {
    constexpr std::size_t plenty = std::size_t{32} << 10U;
    if (lines.output != gathered_.output || lines.bytes.size() >= plenty) flush();
    if (gathered_.bytes.empty()) {
      gathered_ = std::move(lines);
    } else {
      gathered_.bytes.append(lines.bytes.view());
    }
    if (gathered_.bytes.size() >= plenty || mailbox().empty()) flush();
  }

  void flush() {
    if (gathered_.bytes.empty()) return;
    Lines lines = std::exchange(gathered_, {});
    const std::size_t size = lines.bytes.size();
    RecentOutput* recent_output = wiring().shared_status.recent_output();
    if (LineWriter* writer = outputs_[lines.output]) {
      if (recent_output == nullptr) {
        writer->take(lines.bytes);
      } else {
        writer->write(lines.bytes.view());
      }
    }
    wiring().shared_status.remove_unwritten(size);
    if (recent_output != nullptr) recent_output->append(lines.output, std::move(lines.bytes));
  }

  std::vector<LineWriter*> outputs_;
  Lines gathered_;
};

/// The actor around a ChangeMerger.
class Publisher final : public Shell<PublisherActor> {
 public:
  Publisher(caf::actor_config& config, const Wiring* wiring, std::unique_ptr<ChangeMerger> merger)
      : Shell(config, wiring), merger_(std::move(merger)) {}

  const char* name() const override { return "publisher"; }

  Behavior make_behavior() override {
    return {[this](ChangeBatch& batch) {
              Bytes lines = merger_->add(std::move(batch));
              const std::size_t feature = merger_->feature();
              if (wiring().stores != nullptr && wiring().topology.plan.features[feature].publish->store) {
                wiring().stores->write(feature, std::move(lines));
              } else {
                emit(output::first_feature + feature, lines);
              }
            },
            [this](const Probe& probe) { answer_probe(probe, mailbox().size()); },
            [this](const Barrier&) { post_snapshot(*merger_); }};
  }

 private:
  std::unique_ptr<ChangeMerger> merger_;
};

}  // namespace

SinkActor spawn_sink(caf::actor_system& system, const Wiring& wiring, std::vector<LineWriter*> outputs) {
  return system.spawn<Sink, shell_options>(&wiring, std::move(outputs));
}

PublisherActor spawn_publisher(caf::actor_system& system, const Wiring& wiring,
                               std::unique_ptr<ChangeMerger> merger) {
  return system.spawn<Publisher, shell_options>(&wiring, std::move(merger));
}

}  // namespace tidegate
