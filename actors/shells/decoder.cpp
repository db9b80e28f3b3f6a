#include <vector>

#include "actors/shells/scheduler.hpp"
#include "actors/shells/shell.hpp"

namespace tidegate {
namespace {

/// Decodes chunks of any partition, and computes all that needs no earlier record.
class DecoderShell final : public Shell<DecoderActor> {
 public:
  DecoderShell(caf::actor_config& config, const Wiring* wiring) : Shell(config, wiring) {
    make_decoders(*wiring);
  }

  const char* name() const override { return "decoder"; }

  Behavior make_behavior() override {
    return {[this](ChunkDelivery& delivery) { decode(std::move(delivery)); },
            [this](NewRules) { make_decoders(wiring()); }, [](const Probe&) {}};
  }

 private:
  void make_decoders(const Wiring& wired) {
    decoders_.clear();
    decoders_.reserve(wired.schemas.size());
    for (const auto& schema : wired.schemas) decoders_.push_back(schema->make_decoder());
  }

  void decode(ChunkDelivery delivery) {
    const std::size_t source = delivery.context.receipt->source;
    const std::size_t partition = delivery.context.receipt->partition;
    SourceBatch batch =
        wiring().schemas[source]->evaluate(decoders_[source].decode(std::move(delivery.chunk)), partition);
    // The watermark source then finds the records in this core's cache.
    static_cast<Scheduler&>(system().scheduler()).run_receivers_here([&] {
      send_to(wiring().sources[source][partition],
              RecordDelivery{std::move(batch), std::move(delivery.context)});
    });
  }

  std::vector<RecordDecoder> decoders_;  ///< For each source.
};

}  // namespace

DecoderActor spawn_decoder(caf::actor_system& system, const Wiring& wiring) {
  return system.spawn<DecoderShell, shell_options>(&wiring);
}

}  // namespace tidegate
