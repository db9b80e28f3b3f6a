#include "actors/feature/group_shard.hpp"

namespace tidegate {

GroupShard::GroupShard(const Topology& topology, std::size_t group, std::size_t shard)
    : topology_(topology), group_(group), shard_(shard) {
  outbox_.replies.resize(topology.options.shards);
  for (const std::size_t row_set : topology.groups[group].row_sets)
    row_sets_.emplace_back(topology, row_set, shard, outbox_);
}

RowSetShard& GroupShard::row_set(std::size_t row_set) {
  const auto found = std::ranges::find(row_sets_, row_set, &RowSetShard::row_set);
  ensure(found != row_sets_.end(), "a message came to another group's partition");
  return *found;
}

FeatureShard& GroupShard::feature(std::size_t feature) {
  const FeatureLayout& layout = topology_.features[feature];
  return row_set(layout.row_set).features()[layout.member];
}

void GroupShard::ask(AskBatch batch) {
  batch.credit = nullptr;
  const auto shared = std::make_shared<const AskBatch>(std::move(batch));
  for (const std::uint32_t need : shared->needs) of_need(need).ask(shared, need);
  // A row set that gets no more rows has to give way too.
  for (RowSetShard& rows : row_sets_) rows.store().make_room();
}

void GroupShard::watch(std::vector<Watch> watches) {
  const auto need_of = [](const Watch& watch) { return watch.id.need; };
  if (!std::ranges::is_sorted(watches, {}, need_of)) std::ranges::stable_sort(watches, {}, need_of);
  for (auto begin = watches.begin(); begin != watches.end();) {
    const auto end = std::ranges::upper_bound(begin, watches.end(), begin->id.need, {}, need_of);
    of_need(begin->id.need).watch({begin, end});
    begin = end;
  }
}

void GroupShard::keep(ReleasedAnswers released, ArrivalTime now) {
  // A router sends each feature's by themselves.
  if (released.answers.empty()) return;
  Corrector& corrector = *of_need(released.answers.front().need).corrector();
  corrector.set_clock(now);
  corrector.keep(std::move(released));
}

void GroupShard::wake() {
  for_each_feature([](FeatureShard& feature) { feature.wake(); });
}

bool GroupShard::has_deferred() {
  bool found = false;
  for_each_feature([&](const FeatureShard& feature) { found |= feature.has_deferred(); });
  return found;
}

void GroupShard::save(Snapshot& snapshot, const std::vector<EventTime>& horizons, bool compacts) {
  for (RowSetShard& rows : row_sets_)
    rows.save(snapshot, horizons[rows.features().front().feature()], compacts);
}

}  // namespace tidegate
