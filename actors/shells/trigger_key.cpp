#include <caf/send.hpp>
#include <memory>

#include "actors/inspect/probes.hpp"
#include "actors/shells/shell.hpp"
#include "actors/trigger/gatherer.hpp"

namespace tidegate {
namespace {

/// Has no members: CAF's part is just 1 KiB, and one more byte would cost each waiting key 256.
class TriggerKey final : public Shell<TriggerKeyActor> {
 public:
  TriggerKey(caf::actor_config& config, const Wiring* wiring) : Shell(config, wiring) {}

  const char* name() const override { return "trigger_key"; }

  Behavior make_behavior() override {
    auto owned = std::make_shared<Gatherer>(wiring().topology, wiring().board.lookout() != nullptr);
    Gatherer* const gatherer = owned.get();
    return {[this, gatherer](IngestionEvent& event) { gather(*gatherer, event); },
            [this, gatherer](WatermarkEvent& event) { gather(*gatherer, event); },
            [this, gatherer](TimeoutEvent& event) { gather(*gatherer, event); },
            [this](const Probe& probe) { answer_probe(probe, mailbox().size()); },
            [owned = std::move(owned)](Hold hold) { owned->hold(hold); }};
  }

 private:
  void gather(Gatherer& gatherer, Wakening& wakening) {
    const std::size_t router = wakening.answer.id.router;
    if (auto answers = gatherer.take(std::move(wakening)))
      tell(wiring().routers[router], std::move(*answers));
  }
};

}  // namespace

TriggerKeyActor spawn_trigger_key(caf::actor_system& system, const Wiring& wiring, Hold first) {
  TriggerKeyActor key = system.spawn<TriggerKey, shell_options>(&wiring);
  if (Gatherer::needs_telling(first)) caf::anon_send(key, first);
  return key;
}

}  // namespace tidegate
