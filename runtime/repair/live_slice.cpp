#include "runtime/repair/live_slice.hpp"

#include "actors/feature/row_set_shard.hpp"
#include "actors/source/source_partition.hpp"

namespace tidegate {

History& LiveSlice::history_of(std::size_t index, std::string_view key) const {
  const std::vector<RowSetShard*>& shards = parts(index).shards;
  return shards[shard_of(hash_text(key), shards.size())]->store().history();
}

PackedRows LiveSlice::rows(std::size_t index) const {
  PackedRows rows;
  for (RowSetShard* shard : parts(index).shards)
    shard->store().slice(scope_.slice).save([&](const RowView& row) { rows.add(row); });
  return rows;
}

EventTime LiveSlice::horizon(std::size_t index, EventTime published) const {
  const std::vector<std::size_t>& features = scope_.rows(index).features;
  const EventTime of_triggers = host_.feeder.horizons()[features.front()];
  const auto is_published = [&](std::size_t feature) {
    return parts_.features[feature].publisher != nullptr;
  };
  return std::ranges::any_of(features, is_published) ? std::min(of_triggers, published - Duration{1})
                                                     : of_triggers;
}

EventTime LiveSlice::kept_from(std::size_t index, EventTime published) const {
  Duration corrected{0};
  for (const std::size_t feature : scope_.rows(index).features)
    corrected = std::max(corrected, correction_window(host_.topology, host_.topology.plan.features[feature]));
  return std::min(horizon(index, published),
                  corrected > Duration{0} ? published - corrected - Duration{1} : EventTime::max());
}

const PartitionState& LiveSlice::partition(std::size_t number) const {
  return parts_.partitions[scope_.source][number]->state();
}

std::vector<SliceLogPosition> LiveSlice::log_positions() const {
  std::vector<SliceLogPosition> marks(parts_.partitions[scope_.source].size());
  for (const InputPartition& input : host_.feeder.partitions()) {
    if (input.source != scope_.source) continue;
    const PartitionState& state = partition(input.number);
    marks[input.number] = {input.reader->cursor(), state.position.value, state.watermarks.of(scope_.slice),
                           state.last_arrival};
  }
  return marks;
}

void LiveSlice::isolate(bool isolated) const {
  for (const std::size_t feature : scope_.features) {
    for (FeatureShard* shard : parts_.features[feature].shards) shard->isolate(scope_.slice, isolated);
  }
}

void LiveSlice::hold_watermark_records(bool held) const {
  for (const std::size_t feature : scope_.features) {
    if (ChangeMerger* publisher = parts_.features[feature].publisher) publisher->hold(scope_.slice, held);
  }
}

void LiveSlice::set_tap(bool on) const {
  for (const std::size_t row_set : scope_.row_sets) {
    parts_.tap.close(row_set, scope_.slice);
    if (on) parts_.tap.open(row_set, scope_.slice, scope_.sliced());
  }
}

void LiveSlice::replace(std::size_t index, SliceView with, EventTime published) const {
  if (const RowTable* table = with.table()) parts(index).table->adopt(*table);
  const EventTime whole_from = kept_from(index, published);
  std::vector<std::unique_ptr<History>> shards = with.take_shards();
  for (std::size_t shard = 0; shard < shards.size(); ++shard)
    parts(index).shards[shard]->replace_slice(scope_.slice, std::move(shards[shard]), whole_from, published);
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
