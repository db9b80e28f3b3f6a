#include "actors/inspect/probes.hpp"
#include "actors/shells/shell.hpp"
#include "actors/trigger/gatherer.hpp"

namespace tidegate {
namespace {

class TriggerKey final : public Shell<TriggerKeyActor> {
 public:
  TriggerKey(caf::actor_config& config, const Wiring* wiring, Hold first)
      : Shell(config, wiring), gatherer_(wiring->topology, wiring->board.lookout() != nullptr) {
    gatherer_.hold(first);
  }

  const char* name() const override { return "trigger_key"; }

  Behavior make_behavior() override {
    return {[this](Hold hold) { gatherer_.hold(hold); },       //
            [this](IngestionEvent& event) { gather(event); },  //
            [this](WatermarkEvent& event) { gather(event); },  //
            [this](const Probe& probe) { answer_probe(probe, mailbox().size()); },
            [this](TimeoutEvent& event) { gather(event); }};
  }

 private:
  void gather(Wakening& wakening) {
    const std::size_t router = wakening.answer.id.router;
    if (auto answers = gatherer_.take(std::move(wakening))) {
      tell(wiring().routers[router], std::move(*answers));
    }
  }

  Gatherer gatherer_;
};

}  // namespace

TriggerKeyActor spawn_trigger_key(caf::actor_system& system, const Wiring& wiring, Hold first) {
  return system.spawn<TriggerKey, shell_options>(&wiring, first);
}

}  // namespace tidegate
