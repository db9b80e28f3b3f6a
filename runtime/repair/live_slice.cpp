#include "runtime/repair/live_slice.hpp"

#include "actors/source/source_partition.hpp"

namespace tidegate {

History& LiveSlice::history_of(std::size_t index, std::string_view key) const {
  const std::vector<FeatureShard*>& shards = feature_parts(index).shards;
  return shards[shard_of(hash_text(key), shards.size())]->history();
}

PackedRows LiveSlice::rows(std::size_t index) const {
  PackedRows rows;
  for (const FeatureShard* shard : feature_parts(index).shards)
    shard->slice(scope_.slice).save([&](const RowView& row) { rows.add(row); });
  return rows;
}

EventTime LiveSlice::horizon(std::size_t index, EventTime published) const {
  const EventTime of_triggers = host_.feeder.horizons()[scope_.features[index]];
  return feature_parts(index).publisher != nullptr ? std::min(of_triggers, published - Duration{1})
                                                   : of_triggers;
}

EventTime LiveSlice::kept_from(std::size_t index, EventTime published) const {
  const Duration corrected = correction_window(host_.topology, scope_.feature(index));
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
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    for (FeatureShard* shard : feature_parts(index).shards) shard->isolate(scope_.slice, isolated);
  }
}

void LiveSlice::hold_watermark_records(bool held) const {
  for (std::size_t index = 0; index < scope_.features.size(); ++index) {
    if (ChangeMerger* publisher = feature_parts(index).publisher) publisher->hold(scope_.slice, held);
  }
}

void LiveSlice::set_tap(bool on) const {
  for (const std::size_t feature : scope_.features) {
    parts_.tap.close(feature, scope_.slice);
    if (on) parts_.tap.open(feature, scope_.slice, scope_.sliced());
  }
}

void LiveSlice::replace(std::size_t index, SliceView with, EventTime published) const {
  if (const RowTable* table = with.table()) feature_parts(index).table->adopt(*table);
  const EventTime whole_from = kept_from(index, published);
  std::vector<std::unique_ptr<History>> shards = with.take_shards();
  for (std::size_t shard = 0; shard < shards.size(); ++shard)
    feature_parts(index).shards[shard]->replace_slice(scope_.slice, std::move(shards[shard]), whole_from,
                                                      published);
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
