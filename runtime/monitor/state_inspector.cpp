#include "runtime/monitor/state_inspector.hpp"

#include <mutex>

#include "base/failure.hpp"
#include "base/memory_budget.hpp"
#include "base/process_memory.hpp"
#include "runtime/checkpoint/recovery.hpp"
#include "runtime/monitor/monitor.hpp"
#include "runtime/monitor/saved_plan.hpp"
#include "runtime/upgrade/upgrade.hpp"

namespace tidegate {
namespace {

/// Restores the actors as a start would, but gives them no input and no output, and stops the clock.
class StateInspector final : public Inspector {
 public:
  StateInspector(const SnapshotStore& store, Manifest manifest, SavedPlan saved,
                 const std::shared_ptr<MemoryBudget>& budget)
      : manifest_(std::move(manifest)),
        // As in recorded traffic, held triggers keep the time at which they were read.
        topology_(std::move(saved.plan), {.shards = manifest_.shards,
                                          .recorded = true,
                                          .task = saved.task,
                                          .saved_row_sets = manifest_.row_sets,
                                          .memory = budget}),
        shared_status_(manifest_.shards, [] {}) {
    clock_.advance_to(manifest_.clock);
    for (const auto& [name, size] : store.streams()) bytes_ += size.bytes;
    const Plan& plan = topology_.plan;
    GateStart start{.saved = &store};
    start.published.resize(plan.features.size());
    for (const SourcePlan& source : plan.sources)
      start.partitions.push_back(read_partitions(store, manifest_, source.name));
    for (const TriggerPlan& trigger : plan.triggers) {
      auto& shards = start.held.emplace_back(manifest_.shards);
      for (std::size_t shard = 0; shard < shards.size(); ++shard)
        shards[shard] = read_held(store, stream::name(stream::held, shard, trigger.name));
    }
    const auto partitions = start.partitions;
    gate_ = std::make_unique<Gate>(topology_, clock_, shared_status_, std::vector<RecordWriter*>(),
                                   Scheduling{}, std::move(start));
    feeder_ =
        std::make_unique<Feeder>(topology_, clock_, *gate_, shared_status_, FeederOptions{.paced = false});
    for (std::size_t source = 0; source < partitions.size(); ++source) {
      for (std::size_t number = 0; number < partitions[source].size(); ++number) {
        const PartitionState& state = partitions[source][number];
        feeder_->advance_remote_partition(
            source,
            {number, state.position, state.reached(), {}, state.seen(plan.sources[source].slice.empty())});
      }
    }
    feeder_->collect();
    monitor_ = std::make_unique<Monitor>(MonitoredNode{.topology = topology_,
                                                       .clock = clock_,
                                                       .gate = *gate_,
                                                       .shared_status = shared_status_,
                                                       .feeder = *feeder_,
                                                       .inspector = &live_,
                                                       .state = store.directory().string(),
                                                       .stopped = true},
                                         &store, std::vector<std::string>());
  }

  AdminResponse ask(const AdminRequest& request, Duration /*timeout*/) override {
    const std::lock_guard lock(mutex_);
    AdminRequest at_once = request;
    at_once.wait = {};
    const auto response = std::make_shared<AdminResponse>(
        AdminResponse::failed(AdminResponse::Fault::unavailable, "the state cannot be read"));
    live_.submit(std::move(at_once), [response](AdminResponse found) { *response = std::move(found); });
    monitor_->step();
    if (response->fault != AdminResponse::Fault::none) return *response;
    if (request.kind == AdminRequest::Kind::checkpoints || request.kind == AdminRequest::Kind::status)
      response->checkpoints.push_back(
          {manifest_.number, manifest_.taken_at, {}, bytes_, topology_.options.task});
    if (!manifest_.stopped) response->notes.emplace_back("the node was still running at this checkpoint");
    if (response->value &&
        std::ranges::find(topology_.plan.features, request.name, &FeaturePlan::name)->store)
      response->notes.emplace_back("the store is not read: this is what its notifications say");
    return *response;
  }

 private:
  Manifest manifest_;
  Topology topology_;
  std::uint64_t bytes_ = 0;
  VirtualClock clock_;
  SharedStatus shared_status_;
  LiveInspector live_;
  std::unique_ptr<Gate> gate_;
  std::unique_ptr<Feeder> feeder_;
  std::unique_ptr<Monitor> monitor_;
  std::mutex mutex_;
};

}  // namespace

std::unique_ptr<Inspector> inspect_state(const std::string& directory) {
  SnapshotStore store(directory, SnapshotStore::Access::read);
  stage_upgrade(store);
  std::optional<Manifest> manifest = Manifest::read(store);
  std::optional<SavedPlan> plan = read_saved_plan(store);
  if (!manifest || !plan) {
    throw Failure(
        directory +
        " does not describe its pipeline: run this version on it once, or use `tidegate state inspect`");
  }
  return std::make_unique<StateInspector>(
      store, std::move(*manifest), std::move(*plan),
      std::make_shared<MemoryBudget>(MemoryBudget::Options{machine_memory() / 2}));
}

}  // namespace tidegate
