#include "actors/inspect/lookout.hpp"
#include "actors/inspect/probes.hpp"
#include "actors/output/change_merger.hpp"
#include "actors/shells/shell.hpp"

namespace tidegate {
namespace {

/// A failed write ends it, so nothing is written after a gap.
class Sink final : public Shell<SinkActor> {
 public:
  Sink(caf::actor_config& config, const Wiring* wiring, std::vector<LineWriter*> outputs)
      : Shell(config, wiring), outputs_(std::move(outputs)) {}

  const char* name() const override { return "sink"; }

  Behavior make_behavior() override {
    return {[this](const Probe& probe) { answer_probe(probe, mailbox().size()); },
            [this](Lines& lines) {
              if (LineWriter* writer = outputs_[lines.output]) writer->write(lines.bytes.view());
              wiring().board.remove_unwritten(lines.bytes.size());
              if (Lookout* lookout = wiring().board.lookout())
                lookout->keep(lines.output, std::move(lines.bytes));
            }};
  }

 private:
  std::vector<LineWriter*> outputs_;
};

class Publisher final : public Shell<PublisherActor> {
 public:
  Publisher(caf::actor_config& config, const Wiring* wiring, std::unique_ptr<ChangeMerger> merger)
      : Shell(config, wiring), merger_(std::move(merger)) {}

  const char* name() const override { return "publisher"; }

  Behavior make_behavior() override {
    return {[this](ChangeBatch& batch) {
              Bytes lines = merger_->add(std::move(batch));
              emit(output::first_feature + merger_->feature(), lines);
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
