// The targets for what `max_delay`, `erase`, `cluster apply`, a cluster's repairs and trials store and send.
#include "actors/trigger/trial.hpp"
#include "base/pack_fields.hpp"
#include "cluster/member/apply.hpp"
#include "cluster/metadata/pipeline_change.hpp"
#include "config/literal_secrets.hpp"
#include "runtime/checkpoint/promise_journal.hpp"
#include "runtime/repair/repair_coordinator.hpp"
#include "tests/fuzz/sample_pipeline.hpp"
#include "tests/fuzz/targets.hpp"

namespace tidegate::fuzz {
namespace {

void fuzz_promises(std::string_view input) {
  PromiseJournal::Promises promises;
  PromiseJournal::read_whole_entries(input, promises);
  require(promises.size() <= input.size(), "an entry takes some bytes");
}

void fuzz_erasures(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) {
    Unpacker in(bytes);
    const Erasures erasures = Erasures::unpack(in);
    erasures.covers("user", "ann", EventTime{0});
    Bytes again;
    Packer out(again);
    erasures.pack(out);
    return std::string(again.view());
  });
}

void fuzz_pipeline_change(std::string_view input) {
  accepts([&] { unpacked<cluster::ApplyReport>(input); });
  accepts([&] { cluster::layouts_of({unpacked<cluster::PipelineChange>(input)}); });
  accepts([&] { find_literal_secret(unpacked<cluster::ApplyRequest>(input).text, "pipeline.toml"); });
}

/// The report comes again for each goal that it leads to.
void fuzz_repair_note(std::string_view input) {
  accepts([&] { unpacked<RepairCoordinator>(input); });
  accepts([&] {
    TaskRepairReport part = unpacked<RepairNote>(input).report.value_or(TaskRepairReport{});
    RepairCoordinator coordinator;
    coordinator.ask({.step = RepairStep::start});
    do {
      part.serial = coordinator.goal().serial;
    } while (coordinator.receive(part, 1));
  });
}

void fuzz_trial(std::string_view input) {
  static TrialDecider decider(sample_topology());
  accepts([&] { decider.admit(0, input, ArrivalTime{0}); });
}

}  // namespace

std::vector<Target> life_targets() {
  return {{"promises", fuzz_promises},
          {"erasures", fuzz_erasures},
          {"pipeline_change", fuzz_pipeline_change},
          {"repair_note", fuzz_repair_note},
          {"trial", fuzz_trial}};
}

}  // namespace tidegate::fuzz
