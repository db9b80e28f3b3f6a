#include <absl/cleanup/cleanup.h>

#include <caf/logger.hpp>
#include <caf/send.hpp>
#include <memory>

#include "actors/inspect/probes.hpp"
#include "actors/shells/shell.hpp"
#include "actors/trigger/gatherer.hpp"

namespace tidegate {
namespace {

/// Set during `pool_answers`.
thread_local std::vector<AnswerBatch>* answer_pool = nullptr;

/// The actor around a Gatherer. It has no data members: CAF's base class takes exactly 1 KiB, and one more
/// byte would cost each waiting key 256.
class TriggerKey final : public Shell<TriggerKeyActor> {
 public:
  TriggerKey(caf::actor_config& config, const Wiring* wiring) : Shell(config, wiring) {}

  const char* name() const override { return "trigger_key"; }

  Behavior make_behavior() override {
    auto owned =
        std::make_shared<Gatherer>(wiring().topology, wiring().shared_status.recent_output() != nullptr);
    Gatherer* const gatherer = owned.get();
    return {[this, gatherer](const IngestionEvent& event) { gather(*gatherer, event); },
            [this, gatherer](const WatermarkEvent& event) { gather(*gatherer, event); },
            [this, gatherer](const TimeoutEvent& event) { gather(*gatherer, event); },
            [this](const Probe& probe) { answer_probe(probe, mailbox().size()); },
            [owned = std::move(owned)](Hold hold) { owned->hold(hold); }};
  }

 private:
  void gather(Gatherer& gatherer, const Wakeup& wakeup) {
    const std::size_t router = wakeup.answer.id.router;
    if (answer_pool != nullptr) return gatherer.take(wakeup, (*answer_pool)[router]);
    AnswerBatch batch;
    gatherer.take(wakeup, batch);
    if (!batch.answers.empty()) send_to(wiring().routers[router], std::move(batch));
  }
};

}  // namespace

TriggerKeyActor spawn_trigger_key(caf::actor_system& system, const Wiring& wiring, Hold first) {
  TriggerKeyActor key = system.spawn<TriggerKey, shell_options>(&wiring);
  // Spawning attaches CAF's logger to this thread, which would then take a lock twice for each actor that
  // runs here.
  caf::logger::set_current_actor_system(nullptr);
  if (Gatherer::needs_hold_message(first)) caf::anon_send(key, first);
  return key;
}

void pool_answers(std::vector<AnswerBatch>& batches, const std::function<void()>& wake) {
  const absl::Cleanup reset = [] { answer_pool = nullptr; };
  answer_pool = &batches;
  wake();
}

}  // namespace tidegate
