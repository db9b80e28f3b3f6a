#include "runtime/checkpoint/recovery.hpp"

#include "base/failure.hpp"
#include "base/log.hpp"
#include "messages/released_answers.hpp"
#include "plan/derived_sources.hpp"
#include "storage/checkpoint/row_gaps.hpp"

namespace tidegate {

namespace {

void note_rows_sent(const Topology& topology, std::size_t source, PartitionState& partition) {
  std::map<std::string, Position> earlier = std::exchange(partition.rows_sent, {});
  for (const RowSet& rows : topology.row_sets) {
    if (rows.source == source && topology.options.saved_row_sets.contains(topology.first_feature(rows).name))
      partition.rows_sent[rows.name] = std::max(earlier[rows.name], partition.position);
  }
}

}  // namespace

std::vector<PartitionState> read_partitions(const SavedState& saved, const Manifest& manifest,
                                            const std::string& source) {
  const auto known = manifest.sources.find(source);
  std::vector<PartitionState> partitions(known == manifest.sources.end() ? 0 : known->second.cursors.size());
  for (std::size_t number = 0; number < partitions.size(); ++number) {
    saved.read(stream::name(stream::partition, number, source), [&](std::string_view block) {
      Unpacker in(block);
      partitions[number] = PartitionState::unpack(in);
    });
  }
  return partitions;
}

Recovery::Recovery(const Topology& topology, const SnapshotStore& store, Manifest saved, bool allow_loss,
                   const Redeployment::CanRewind& can_rewind, const SavedRepairs& repairs)
    : topology_(topology),
      store_(store),
      saved_(std::move(saved)),
      wanted_(Manifest::describe(topology.plan, topology.options)),
      redeployment_(saved_, wanted_, can_rewind, repairs) {
  if (const std::string refusal = redeployment_.refusal(); !refusal.empty() && !allow_loss) {
    throw Failure(store.directory().string() + ": " + refusal);
  }
  for (const Redeployment::Item& item : redeployment_.items()) {
    if (item.outcome == Redeployment::Outcome::kept) continue;
    write_log(item.loses ? LogLevel::warning : LogLevel::info, describe(item));
  }
}

void Recovery::read(const std::string& stream, const std::function<void(std::string_view)>& visit) const {
  if (redeployment_.keeps_stream(stream)) return store_.read(stream, visit);
  const auto [kind, owner] = stream::split(stream);
  if (const auto kept =
          kind == RowGrowth::stream ? redeployment_.growth_of(std::string(owner)) : std::nullopt)
    visit(packed(RowGrowth{*kept}).view());
}

void Recovery::read_positions(GateStart& start) const {
  const Plan& plan = topology_.plan;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    start.partitions[source] = read_partitions(*this, saved_, plan.sources[source].name);
    if (!redeployment_.rewinds(plan.sources[source].name)) continue;
    for (PartitionState& partition : start.partitions[source]) {
      if (topology_.options.task) note_rows_sent(topology_, source, partition);
      partition.rewind();
    }
  }
  for (std::size_t feature = 0; feature < plan.features.size(); ++feature) {
    read(stream::name(stream::published, 0, plan.features[feature].name), [&](std::string_view block) {
      Unpacker in(block);
      start.published[feature] = PublishedMarks::unpack(in);
    });
  }
}

std::vector<ResumePoint> Recovery::resume(std::size_t source, const GateStart& start) const {
  const std::string& name = topology_.plan.sources[source].name;
  std::vector<ResumePoint> partitions;
  for (const PartitionState& state : start.partitions[source]) {
    partitions.push_back(
        {saved_.sources.at(name).cursors[partitions.size()], redeployment_.rewinds(name), state.reported()});
  }
  return partitions;
}

void Recovery::forget_redefined(GateStart& start) const {
  for (std::size_t feature = 0; feature < start.published.size(); ++feature) {
    const std::string name = stream::name(stream::published, 0, topology_.plan.features[feature].name);
    if (!redeployment_.keeps_stream(name)) start.published[feature] = {};
  }
}

void Recovery::amend_held(const GateStart& start, std::size_t number, SavedBatch& batch) const {
  const TriggerPlan& trigger = topology_.plan.triggers[number];
  const std::vector<PartitionState>& partitions = start.partitions[trigger.source];
  if (batch.partition >= partitions.size())
    throw Failure("the state is damaged: a held trigger has an unknown partition");
  const auto& released = partitions[batch.partition].released;
  if (const auto own = released.find(trigger.name); own != released.end()) {
    for (SavedTrigger& held : batch.triggers)
      held.marks.is_silent |= std::ranges::binary_search(own->second, held.position);
  }
  if (sources_from(topology_.plan, number).empty())
    std::erase_if(batch.triggers, [](const SavedTrigger& held) { return held.marks.is_silent; });
  // Recorded traffic goes on as if it had never stopped. Anywhere else, held triggers simply ask again.
  const auto before = saved_.triggers.find(trigger.name);
  if (saved_.recorded && wanted_.recorded && before != saved_.triggers.end() &&
      before->second.needs == wanted_.triggers.at(trigger.name).needs)
    return;
  for (SavedTrigger& held : batch.triggers) held.answers = {};
}

void Recovery::read_held_triggers(GateStart& start) const {
  start.amend_parked = std::bind_front(&Recovery::amend_held, this);
  for (const TriggerPlan& trigger : topology_.plan.triggers) {
    auto& shards = start.held.emplace_back();
    for (std::size_t shard = 0; shard < topology_.options.shards; ++shard) {
      shards.push_back(read_held(*this, stream::name(stream::held, shard, trigger.name)));
      for (SavedBatch& batch : shards.back()) amend_held(start, start.held.size() - 1, batch);
    }
  }
}

Snapshot Recovery::removals() const {
  Snapshot writes;
  for (const auto& [name, size] : store_.streams()) {
    const bool is_unused =
        stream::split(name).kind == stream::answers && topology_.plan.outputs.corrections.empty();
    if (is_unused || !redeployment_.keeps_stream(name)) writes.push_back({name, true});
  }
  return writes;
}

}  // namespace tidegate
