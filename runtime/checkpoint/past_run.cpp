#include "runtime/checkpoint/past_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "runtime/checkpoint/promise_journal.hpp"
#include "runtime/checkpoint/recovery.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {

void PastRun::add(const Plan& plan, const SavedState& store, PromiseJournal::Promises unsaved) {
  const Manifest manifest = Manifest::read(store).value_or(Manifest{});
  for (const SourcePlan& source : plan.sources) {
    if (!source.max_delay || !manifest.sources.contains(source.name)) continue;
    const std::vector<PartitionState> states = read_partitions(store, manifest, source.name);
    std::vector<PastRun::Partition>& partitions = sources[source.name];
    partitions.resize(std::max(partitions.size(), states.size()));
    for (std::size_t number = 0; number < states.size(); ++number) {
      PastRun::Partition& partition = partitions[number];
      partition.cursor = manifest.sources.at(source.name).cursors[number];
      partition.start.advance(states[number].start);
      for (const std::vector<Promise>& more : {read_promises(store, source.name, number),
                                               states[number].promises_ahead, unsaved[{source.name, number}]})
        partition.promises.insert(partition.promises.end(), more.begin(), more.end());
      std::ranges::sort(partition.promises);
    }
  }
}

PastRun PastRun::read(const Plan& plan, const std::string& directory) {
  std::vector<std::filesystem::path> states;
  std::error_code absent;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory, absent)) {
    if (entry.path().filename() == SnapshotStore::data_file) states.push_back(entry.path().parent_path());
  }
  if (SnapshotStore::exists(directory)) states = {directory};
  if (states.empty()) throw Failure(fmt::format("--as-run: {} holds no tidegate state", directory));
  PastRun run;
  for (const std::filesystem::path& state : states)
    run.add(plan, SnapshotStore(state, SnapshotStore::Access::read), PromiseJournal::read(state));
  for (const SourcePlan& source : plan.sources) {
    if (source.max_delay && !run.sources.contains(source.name))
      throw Failure(fmt::format("--as-run: the state in {} knows no source `{}`", directory, source.name));
  }
  return run;
}

}  // namespace tidegate
