#include "runtime/finalize/finalizer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "messages/crossing.hpp"
#include "messages/failure.hpp"
#include "messages/log.hpp"
#include "runtime/feed/environment.hpp"
#include "runtime/feed/feeder.hpp"
#include "runtime/finalize/catalog_worker.hpp"
#include "runtime/finalize/checkpointed_table.hpp"
#include "runtime/finalize/folder_recovery.hpp"
#include "runtime/outputs/destinations.hpp"
#include "runtime/repair/repairs.hpp"
#include "runtime/state/manifest.hpp"
#include "runtime/state/redeployment.hpp"

namespace tidegate {
namespace {

constexpr const char* state_stream = "finalize";

/// In a cluster, one task runs each table. Notifications are seen only by the task that reads them.
bool runs_here(const Topology& topology, std::size_t index) {
  const FinalizePlan& table = *topology.plan.finalize[index];
  if (!topology.options.task) return true;
  if (table.output || (table.source && !table.iceberg)) {
    throw UsageError(fmt::format(
        "[finalize.{}] writes to a folder, which the nodes of a cluster do not share; use `tidegate run`",
        table.name));
  }
  const std::size_t shards = topology.options.shards;
  return topology.runs_shard(table.source ? task_of(*table.source, 0, shards) : index % shards);
}

CheckpointedTable::Settled settled_positions(const GateStart& gate) {
  CheckpointedTable::Settled settled(gate.partitions.size());
  for (std::size_t source = 0; source < settled.size(); ++source) {
    for (const PartitionState& partition : gate.partitions[source])
      settled[source].push_back(partition.settled);
  }
  return settled;
}

}  // namespace

struct Finalizer::Table {
  Table(const FinalizePlan& settings, Disk& disk, bool keeps_reports)
      : plan(settings), report(settings, disk, keeps_reports) {}

  const FinalizePlan& plan;
  TableReport report;
  std::unique_ptr<CheckpointedTable> checkpointed;
  std::unique_ptr<CatalogWorker> catalog;
};

Finalizer::Finalizer(const Topology& topology, const Environment& environment, const Start& start,
                     GateStart& gate)
    : topology_(topology), environment_(environment), follows_(start.follow) {
  for (std::size_t index = 0; index < topology.plan.finalize.size(); ++index) {
    const FinalizePlan& plan = *topology.plan.finalize[index];
    const bool uses_catalog = plan.iceberg && start.write_live;
    if (plan.iceberg && !uses_catalog)
      log_info("without --write-live, `{}` is not published to its Iceberg table", plan.name);
    const bool is_wanted =
        plan.output ? is_partitioned(topology.plan, *plan.output) : uses_catalog || !plan.folder.empty();
    if (!is_wanted || !runs_here(topology, index)) continue;

    // The reports on an output go when its data does.
    const bool keeps_reports = !plan.output || start.state != nullptr || (start.follow && !start.allow_loss);
    Table& table = *tables_.emplace_back(std::make_unique<Table>(plan, environment.disk, keeps_reports));
    if (uses_catalog) table.catalog = std::make_unique<CatalogWorker>(plan, table.report, environment);
    if (plan.reads_snapshots()) continue;
    table.checkpointed = std::make_unique<CheckpointedTable>(topology, plan, environment.disk, table.report,
                                                             settled_positions(gate));
    if (!plan.output || start.state != nullptr) continue;
    if (start.follow && !start.allow_loss && table.checkpointed->has_published()) {
      throw Failure(
          fmt::format("{} has final partitions from an earlier run, and without that run's --state they "
                      "would be emptied. Give that state, choose another folder, or pass {} to start over.",
                      plan.folder, loss_flag));
    }
    table.checkpointed->start_over();
  }
  if (start.state != nullptr) restore(start, gate);
}

Finalizer::~Finalizer() = default;

void Finalizer::restore(const Start& start, GateStart& gate) {
  const std::vector<Destination> destinations = destinations_of(topology_.plan);
  start.state->read(state_stream, [&](std::string_view block) {
    for (Unpacker in(block); !in.done();) {
      const std::string_view name = in.text();
      Unpacker state(in.text());
      for (const auto& table : tables_) {
        if (table->plan.name == name && table->checkpointed) table->checkpointed->unpack(state);
      }
      if (!in.flag()) continue;
      const auto destination = std::ranges::find(destinations, in.text(), &Destination::name);
      const PartitionFiles::Mark mark = PartitionFiles::Mark::unpack(in);
      if (destination == destinations.end()) continue;
      const auto output = static_cast<std::size_t>(destination - destinations.begin());
      recover_folder({topology_.plan, output, environment_.disk, gate}, mark,
                     static_cast<PartitionedOutput*>(writer(output)),
                     start.manifest->stopped || start.allow_loss);
    }
  });
}

LineWriter* Finalizer::writer(std::size_t output) const {
  for (const auto& table : tables_) {
    if (table->plan.output == output) return table->checkpointed->output();
  }
  return nullptr;
}

bool Finalizer::needs_checkpoints() const {
  return std::ranges::any_of(tables_, [](const auto& table) { return table->checkpointed != nullptr; });
}

bool Finalizer::keeps_going() const {
  return follows_ && std::ranges::any_of(topology_.plan.finalize, &FinalizePlan::reads_snapshots);
}

void Finalizer::start(const std::function<void(std::string)>& fail) {
  for (const auto& table : tables_) {
    // A replay publishes once, at its end.
    if (table->catalog && follows_) table->catalog->start(fail);
  }
}

void Finalizer::see(std::size_t source, std::size_t partition, const Chunk& chunk) {
  for (const auto& table : tables_) {
    if (table->plan.source != source) continue;
    table->checkpointed->notifications()->read(partition, chunk, environment_.clock.date());
  }
}

void Finalizer::cut(const Feeder& feeder, const Repairs& repairs, std::uint64_t checkpoint,
                    Snapshot& snapshot) {
  CheckpointedTable::Moment moment{checkpoint, {environment_.clock.date().nanos}};
  // With state, a live run may take over from a backfill, and add to the hour that is under way.
  if (topology_.options.durable && !environment_.simulated)
    moment.last_end = {WallClock::system_date().nanos};
  Bytes block;
  Packer out(block);
  for (const auto& table : tables_) {
    if (!table->checkpointed) continue;
    if (topology_.options.task && table->plan.source && feeder.partitions(*table->plan.source) > 1) {
      throw UsageError(
          fmt::format("in a cluster, the notifications of [finalize.{}] need a topic of one partition",
                      table->plan.name));
    }
    moment.is_isolated = repairs.isolates(table->checkpointed->first_source());
    const std::optional<PartitionFiles::Mark> mark = table->checkpointed->cut(feeder, moment);
    Bytes state;
    Packer packer(state);
    table->checkpointed->pack(packer);
    out.text(table->plan.name).text(state.view()).flag(mark.has_value());
    if (!mark || !table->plan.output) continue;
    out.text(destinations_of(topology_.plan)[*table->plan.output].name);
    mark->pack(out);
  }
  // A start drops the stream with the others that a redeployment does not know, so the first cut writes it.
  if (block.view() == saved_.view()) return;
  saved_ = block;
  snapshot.push_back(replace_stream(state_stream, std::move(block)));
}

void Finalizer::prepare() {
  for (const auto& table : tables_) {
    if (table->checkpointed) table->checkpointed->prepare();
  }
}

void Finalizer::publish() {
  for (const auto& table : tables_) {
    if (!table->checkpointed) continue;
    const EventTime watermark = table->checkpointed->publish();
    if (table->catalog) table->catalog->offer(watermark);
  }
}

void Finalizer::finish() {
  for (const auto& table : tables_) {
    if (table->catalog) table->catalog->stop();
  }
  for (const auto& table : tables_) {
    if (table->catalog && !environment_.stop_requested() && !topology_.options.task)
      table->catalog->run_once();
  }
}

std::vector<FinalizeFacts> Finalizer::status() const {
  std::vector<FinalizeFacts> all;
  all.reserve(tables_.size());
  for (const auto& table : tables_) all.push_back(table->report.status());
  return all;
}

}  // namespace tidegate
