#include "runtime/repair/live_slice.hpp"

#include "actors/source/source_partition.hpp"

namespace tidegate {

History& LiveSlice::history_of(std::size_t index, std::string_view key) const {
  const std::vector<FeatureShard*>& shards = part(index).shards;
  return shards[shard_of(hash_text(key), shards.size())]->history();
}

PackedRows LiveSlice::rows(std::size_t index) const {
  PackedRows rows;
  for (const FeatureShard* shard : part(index).shards)
    shard->slice(scope_.slice).save([&](const RowView& row) { rows.add(row); });
  return rows;
}

EventTime LiveSlice::horizon(std::size_t index, EventTime published) const {
  const EventTime of_triggers = host_.feeder.horizons()[scope_.features[index]];
  return part(index).publisher != nullptr ? std::min(of_triggers, published - Duration{1}) : of_triggers;
}

EventTime LiveSlice::kept_from(std::size_t index, EventTime published) const {
  const Duration corrected =
      corrected_for(host_.topology, host_.topology.plan.features[scope_.features[index]]);
  return std::min(horizon(index, published),
                  corrected > Duration{0} ? published - corrected - Duration{1} : EventTime::max());
}

const PartitionState& LiveSlice::partition(std::size_t number) const {
  return parts_.partitions[scope_.source][number]->state();
}

std::vector<LogMark> LiveSlice::marks() const {
  std::vector<LogMark> marks(parts_.partitions[scope_.source].size());
  for (const Lane& lane : host_.feeder.lanes()) {
    if (lane.source != scope_.source) continue;
    const PartitionState& state = partition(lane.number);
    marks[lane.number] = {lane.reader->cursor(), state.position.value, state.watermarks.of(scope_.slice),
                          state.last_arrival};
  }
  return marks;
}

void LiveSlice::isolate(bool isolated) const {
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    for (FeatureShard* shard : part(index).shards) shard->isolate(scope_.slice, isolated);
  }
}

void LiveSlice::hold_watermark_records(bool held) const {
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    if (ChangeMerger* publisher = part(index).publisher) publisher->hold(scope_.slice, held);
  }
}

void LiveSlice::tap(bool on) const {
  for (const std::size_t feature : scope_.features) {
    parts_.tap.close(feature, scope_.slice);
    if (on) parts_.tap.open(feature, scope_.slice, scope_.sliced());
  }
}

void LiveSlice::replace(std::size_t index, SliceView with, EventTime published) const {
  if (const RowTable* table = with.table()) part(index).table->adopt(*table);
  const EventTime whole_from = kept_from(index, published);
  std::vector<std::unique_ptr<History>> shards = with.take_shards();
  for (std::size_t shard = 0; shard < shards.size(); ++shard)
    part(index).shards[shard]->replace_slice(scope_.slice, std::move(shards[shard]), whole_from, published);
}

void LiveSlice::raise_watermark(std::size_t partition, EventTime to) const {
  Watermarks found;
  if (scope_.sliced()) {
    found.advance(scope_.slice, to);
  } else {
    found.advance_all(to);
  }
  parts_.partitions[scope_.source][partition]->raise_watermarks(found);
}

}  // namespace tidegate
