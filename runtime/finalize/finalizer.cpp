#include "runtime/finalize/finalizer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "plan/destinations.hpp"
#include "plan/tumble.hpp"
#include "runtime/checkpoint/output_recovery.hpp"
#include "runtime/feed/environment.hpp"
#include "runtime/feed/feeder.hpp"
#include "runtime/finalize/catalog_worker.hpp"
#include "runtime/finalize/checkpointed_table.hpp"
#include "storage/checkpoint/manifest.hpp"

namespace tidegate {
namespace {

/// In a cluster, one task runs each table. Notifications are seen only by the task that reads them.
bool runs_here(const Topology& topology, std::size_t index) {
  const FinalizePlan& table = *topology.plan.finalize[index];
  if (!topology.options.task) return true;
  if ((table.output && !table.has_whole_files()) || (table.source && !table.iceberg)) {
    throw UsageError(fmt::format(
        "[finalize.{}] writes to a folder, which the nodes of a cluster do not share; use `tidegate run`",
        table.name));
  }
  return topology.runs_shard(table.source ? topology.task_of_partition(*table.source, 0)
                                          : topology.task_of_finalized(index));
}

std::string lock_path(const std::string& folder) {
  return folder + "/_LOCK";
}

std::unique_ptr<OutputFile> take_lock(Disk& disk, const std::string& folder) {
  auto lock = disk.open(lock_path(folder));
  if (lock->try_lock()) return lock;
  throw Failure(
      fmt::format("{} is locked by another tidegate that writes to it. Stop that one first, or write "
                  "elsewhere with --out.",
                  folder));
}

/// An output's saved table is found by its destination, so the table may be renamed. Returns null if none is
/// saved.
const SavedTable* find_saved(const std::vector<SavedTable>& saved, const Plan& plan,
                             const FinalizePlan& table) {
  const std::string output = table.output ? destinations_of(plan)[*table.output].name : "";
  const auto found = std::ranges::find_if(saved, [&](const SavedTable& old) {
    return old.output == output && (table.output || old.name == table.name);
  });
  return found == saved.end() ? nullptr : &*found;
}

/// Returns nothing for a table of notifications, or for an output that the pipeline no longer has.
std::optional<std::size_t> output_of(const Plan& plan, const SavedTable& saved) {
  const std::vector<Destination> destinations = destinations_of(plan);
  const auto found = std::ranges::find(destinations, saved.output, &Destination::name);
  if (found == destinations.end()) return std::nullopt;
  return static_cast<std::size_t>(found - destinations.begin());
}

/// The greatest time that a line written before the checkpoint can have, whatever its `column` says. Returns
/// nothing if all lines will be written again.
std::optional<EventTime> latest_at_checkpoint(const Plan& plan, std::size_t output, const GateStart& gate) {
  EventTime latest;
  if (output < output::first_feature) {
    for (const std::size_t source : sources_behind(plan, output)) {
      for (const PartitionState& partition : gate.partitions[source])
        latest = std::max(latest, partition.greatest);
    }
    return latest;
  }
  const std::size_t feature = output - output::first_feature;
  bool goes_on = false;
  gate.saved->read(stream::name(stream::published, 0, plan.features[feature].name),
                   [&](std::string_view /*block*/) { goes_on = true; });
  if (!goes_on) return std::nullopt;
  const EventTime written = gate.published[feature].latest();
  return plan.features[feature].tumble ? start_of_window_until(plan.features[feature], written) : written;
}

}  // namespace

struct Finalizer::Table {
  explicit Table(const FinalizePlan& settings) : plan(settings), report(settings) {}

  void lock_folder(Disk& disk) {
    if (!lock && !plan.folder.empty() && !plan.is_in_s3()) lock = take_lock(disk, plan.folder);
  }
  OutputFolder* folder() const { return checkpointed ? checkpointed->folder() : nullptr; }

  const FinalizePlan& plan;
  std::unique_ptr<OutputFile> lock;
  TableReporter report;
  std::unique_ptr<CheckpointedTable> checkpointed;
  std::unique_ptr<CatalogWorker> catalog;
  EventTime whole_from;  ///< Lines before this time may have gone to another destination, or to none.
};

TableSources::Settled settled_positions(const GateStart& gate) {
  TableSources::Settled settled(gate.partitions.size());
  for (std::size_t source = 0; source < settled.size(); ++source) {
    for (const PartitionState& partition : gate.partitions[source])
      settled[source].push_back(partition.settled);
  }
  return settled;
}

void check_finalized(const Plan& plan, const GateOptions& options, Disk& disk, const FinalizerStart& start) {
  if (options.task) return;
  const std::vector<SavedTable> saved = read_saved_tables(start.state);
  std::set<const SavedTable*> resumed;
  for (const auto& table : plan.finalize) {
    if (!table->output || table->has_whole_files() || !is_partitioned(plan, *table->output)) continue;
    // With saved state, the lock may be that of the node which runs on it.
    if (start.state == nullptr && disk.exists(lock_path(table->folder))) take_lock(disk, table->folder);
    const SavedTable* old = find_saved(saved, plan, *table);
    if (claim_folder(*table, disk, options, start, old).resumes()) resumed.insert(old);
  }
  for (const SavedTable& old : saved) {
    if (!resumed.contains(&old) && output_of(plan, old)) find_former_folder(disk, start, old);
  }
}

Finalizer::Finalizer(const Topology& topology, const Environment& environment, const FinalizerStart& start,
                     GateStart& gate)
    : topology_(topology), environment_(environment), follows_(start.follow) {
  const std::vector<SavedTable> saved = read_saved_tables(start.state);
  for (std::size_t index = 0; index < topology.plan.finalize.size(); ++index) {
    const FinalizePlan& plan = *topology.plan.finalize[index];
    const bool uses_catalog = plan.iceberg && start.write_live;
    if (plan.iceberg && !uses_catalog)
      log_info("without --write-live, `{}` is not published to its Iceberg table", plan.name);
    const bool is_wanted =
        plan.output ? is_partitioned(topology.plan, *plan.output) : uses_catalog || !plan.folder.empty();
    if (!is_wanted || !runs_here(topology, index)) continue;

    Table& table = *tables_.emplace_back(std::make_unique<Table>(plan));
    // A start that is refused must not leave a new folder behind.
    if (environment.disk.exists(plan.folder)) table.lock_folder(environment.disk);
    if (plan.has_whole_files()) continue;
    if (uses_catalog) table.catalog = std::make_unique<CatalogWorker>(plan, table.report, environment);
    if (plan.reads_snapshots()) continue;
    table.checkpointed = std::make_unique<CheckpointedTable>(topology, plan, environment.disk, table.report,
                                                             settled_positions(gate), start,
                                                             find_saved(saved, topology.plan, plan));
    table.whole_from = first_row_time(topology, plan);
  }
  if (start.state == nullptr) return;
  recover(start, saved, gate);
  // Held triggers can be released as soon as there is a gate.
  take_over();
}

Finalizer::~Finalizer() = default;

void Finalizer::recover(const FinalizerStart& start, const std::vector<SavedTable>& saved, GateStart& gate) {
  const Plan& plan = topology_.plan;
  Disk& disk = environment_.disk;
  std::map<std::size_t, EventTime> latest_since;  // By output, among the lines past the checkpoint.
  for (const SavedTable& old : saved) {
    const std::optional<std::size_t> output = output_of(plan, old);
    if (!output) continue;
    const Table* table = table_of(*output);
    if (table != nullptr && table->folder()->claim().resumes()) {
      table->checkpointed->recover(old.files, gate);
    } else if (auto files = find_former_folder(disk, start, old)) {
      files->recover(old.files, [&](OutputFile& file, const std::string& path, std::uint64_t from) {
        recover_lines(plan, *output, file, path, from, gate);
        EventTime& latest = latest_since[*output];
        if (table != nullptr) latest = std::max(latest, table->folder()->output().latest_in(file, from));
      });
    } else {
      log_warning("{} no longer holds the output of earlier runs; those lines are not written again",
                  old.files.folder);
    }
  }
  for (const auto& table : tables_) {
    if (table->folder() == nullptr) continue;
    const std::size_t output = *table->plan.output;
    const bool has_skipped = output < output::first_feature && start.manifest->to < topology_.options.to;
    if (table->folder()->claim().resumes() && !has_skipped) continue;
    auto latest = latest_at_checkpoint(plan, output, gate);
    if (!latest) continue;
    latest = std::max(*latest, latest_since[output]);
    const auto file = start.manifest->outputs.find(destinations_of(plan)[output].name);
    if (file != start.manifest->outputs.end() && file->second.path != table->plan.folder &&
        disk.exists(file->second.path)) {
      latest = std::max(
          *latest, table->folder()->output().latest_in(*disk.open(file->second.path), file->second.size));
    }
    table->whole_from = std::max(table->whole_from, *latest + Duration{1});
    if (!latest->finite()) continue;
    log_info("`{}`: lines up to {} did not go to {}, so their partitions get no marker there",
             table->plan.name, format_time(*latest), table->plan.folder);
  }
}

void Finalizer::take_over() {
  if (std::exchange(has_taken_over_, true)) return;
  for (const auto& table : tables_) table->lock_folder(environment_.disk);
  // The time serves as the folder's id: no two runs take one folder at the same instant, and a simulation
  // must be repeatable.
  const ArrivalTime now = environment_.simulated ? environment_.clock.now() : WallClock::system_date();
  for (const auto& table : tables_) {
    const OutputFolder* folder = table->folder();
    // The reports of late data are dropped when the output's data is.
    table->report.open(environment_.disk,
                       folder == nullptr || folder->claim().action != FolderClaim::Action::start_over);
    if (table->checkpointed)
      table->checkpointed->take_over(table->whole_from, static_cast<std::uint64_t>(now.nanos) | 1U);
  }
}

const Finalizer::Table* Finalizer::table_of(std::size_t output) const {
  for (const auto& table : tables_) {
    if (table->plan.output == output && table->checkpointed) return table.get();
  }
  return nullptr;
}

RecordWriter* Finalizer::writer(std::size_t output) const {
  const Table* table = table_of(output);
  return table == nullptr ? nullptr : &table->folder()->output();
}

bool Finalizer::needs_checkpoints() const {
  return std::ranges::any_of(tables_, [](const auto& table) { return table->checkpointed != nullptr; });
}

bool Finalizer::has_pending_work() const {
  return follows_ && std::ranges::any_of(topology_.plan.finalize, &FinalizePlan::reads_snapshots);
}

void Finalizer::start(Feeder& feeder, std::function<bool(std::size_t source)> is_isolated,
                      const std::function<void(std::string)>& fail) {
  feeder_ = &feeder;
  is_isolated_ = std::move(is_isolated);
  feeder.chunk_observers.emplace_back([this](const InputPartition& partition, const Chunk& chunk) {
    for (const auto& table : tables_) {
      if (table->checkpointed)
        table->checkpointed->observe_chunk(partition.source, partition.number, chunk,
                                           environment_.clock.date());
    }
  });
  take_over();
  for (const auto& table : tables_) {
    // A replay publishes once, at its end.
    if (table->catalog && follows_) table->catalog->start(fail);
  }
}

void Finalizer::cut(Checkpoint& checkpoint) {
  const Feeder& feeder = *feeder_;
  CutContext context = CutContext::of(environment_, checkpoint.number);
  std::vector<SavedTable> tables;
  for (const auto& table : tables_) {
    if (!table->checkpointed) continue;
    if (topology_.options.task && table->plan.source && feeder.partition_count(*table->plan.source) > 1) {
      throw UsageError(
          fmt::format("in a cluster, the notifications of [finalize.{}] need a topic of one partition",
                      table->plan.name));
    }
    context.is_isolated = is_isolated_(table->checkpointed->first_source());
    tables.push_back(table->checkpointed->cut(feeder, context));
  }
  if (tables.empty()) return;
  // A start drops these streams, along with all others that redeployment does not know, so the first cut
  // always writes them.
  Snapshot streams = write_saved_tables(tables);
  const std::string_view block = streams.front().blocks.front().view();
  if (block == saved_) return;
  saved_ = block;
  std::ranges::move(streams, std::back_inserter(checkpoint.snapshot));
}

void Finalizer::pre_commit() {
  for (const auto& table : tables_) {
    if (table->checkpointed) table->checkpointed->prepare();
  }
}

void Finalizer::post_commit() {
  for (const auto& table : tables_) {
    if (!table->checkpointed) continue;
    const EventTime watermark = table->checkpointed->publish();
    if (table->catalog) table->catalog->offer(watermark);
  }
}

void Finalizer::finish(std::uint64_t /*last_checkpoint*/) {
  for (const auto& table : tables_) {
    if (table->catalog) table->catalog->stop();
  }
  for (const auto& table : tables_) {
    if (table->catalog && !environment_.stop_requested() && !topology_.options.task)
      table->catalog->run_once();
  }
}

bool Finalizer::is_unsaved() const {
  return std::ranges::any_of(
      tables_, [](const auto& table) { return table->checkpointed && table->report.has_commands(); });
}

TableReporter* Finalizer::reporter(std::string_view name) const {
  for (const auto& table : tables_) {
    if (table->plan.name == name) return &table->report;
  }
  return nullptr;
}

std::vector<FinalizeInfo> Finalizer::status() const {
  std::vector<FinalizeInfo> all;
  all.reserve(tables_.size());
  for (const auto& table : tables_) all.push_back(table->report.status());
  return all;
}

}  // namespace tidegate
