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
  if (const RowTable* table = parts(index).table)
    table->add_versions_of_other_tasks(scope_.topology, scope_.slice, rows);
  return rows;
}

EventTime LiveSlice::watermark() const {
  EventTime least = host_.feeder.sources()[scope_.source].progress.watermark(scope_.slice);
  if (!scope_.topology.options.task) return least;
  // Rows may still be on their way here.
  for (std::size_t index = 0; index < scope_.row_sets.size(); ++index)
    least = std::min(least, parts(index).shards.front()->progress().watermark(scope_.slice));
  return least;
}

EventTime LiveSlice::horizon(std::size_t index, EventTime published) const {
  const std::vector<std::size_t>& features = scope_.rows(index).features;
  const EventTime of_triggers = host_.feeder.horizons()[features.front()];
  const auto is_published = [&](std::size_t feature) {
    return scope_.topology.plan.features[feature].publish.has_value();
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

SourcePartition* LiveSlice::partition(std::size_t number) const {
  const std::vector<SourcePartition*>& own = parts_.partitions[scope_.source];
  const auto found = std::ranges::find(own, number, &SourcePartition::number);
  return found == own.end() ? nullptr : *found;
}

std::vector<Position> LiveSlice::arrived_positions(std::size_t index) const {
  std::vector<Position> positions;
  for (const Progress& progress : parts(index).shards.front()->progress().partitions())
    positions.push_back(progress.position);
  return positions;
}

std::vector<SliceLogPosition> LiveSlice::log_positions() const {
  std::vector<SliceLogPosition> marks;
  for (std::size_t index = 0; scope_.topology.options.task && index < scope_.row_sets.size(); ++index) {
    const std::vector<Progress>& arrived = parts(index).shards.front()->progress().partitions();
    marks.resize(std::max(marks.size(), arrived.size()));
    for (std::size_t number = 0; number < arrived.size(); ++number) {
      marks[number].position = std::max(marks[number].position, arrived[number].position.value);
      marks[number].watermark =
          std::max(marks[number].watermark, arrived[number].watermarks.of(scope_.slice));
    }
  }
  if (scope_.topology.options.task) return marks;
  marks.resize(parts_.partitions[scope_.source].size());
  for (const InputPartition& input : host_.feeder.partitions()) {
    if (input.source != scope_.source) continue;
    const PartitionState& state = partition(input.number)->state();
    marks[input.number] = {input.reader->cursor(), state.position.value, state.watermarks.of(scope_.slice),
                           state.last_arrival};
  }
  return marks;
}

void LiveSlice::note_published() const {
  if (!scope_.topology.options.task) return;
  for (const std::size_t feature : scope_.features)
    parts_.features[feature].shards.front()->note_published(scope_.slice);
}

void LiveSlice::serve_standby(const std::vector<SliceView>& standby) const {
  for (std::size_t index = 0; scope_.topology.options.task && index < scope_.row_sets.size(); ++index) {
    if (RowTable* table = parts(index).table)
      table->also_serve(standby.empty() ? nullptr : standby[index].table());
  }
}

bool LiveSlice::has_untold_versions() const {
  return std::ranges::any_of(scope_.row_sets, [&](std::size_t row_set) {
    const RowTable* table = parts_.row_sets[row_set].table;
    return table != nullptr && table->has_untold_versions();
  });
}

void LiveSlice::isolate(bool isolated) const {
  for (const std::size_t feature : scope_.features) {
    for (FeatureShard* shard : parts_.features[feature].shards) shard->isolate(scope_.slice, isolated);
  }
}

void LiveSlice::hold_watermark_records(bool held) const {
  for (const std::size_t feature : scope_.features) {
    const GateParts::Feature& actors = parts_.features[feature];
    if (scope_.topology.options.task) {
      actors.shards.front()->withhold_watermark(scope_.slice, held);
    } else if (actors.publisher != nullptr) {
      actors.publisher->hold(scope_.slice, held);
    }
  }
}

void LiveSlice::set_tap(bool on) const {
  for (const std::size_t row_set : scope_.row_sets) {
    parts_.tap.close(row_set, scope_.slice);
    if (on) parts_.tap.open(row_set, scope_.slice, scope_.sliced());
  }
}

void LiveSlice::replace(std::size_t index, SliceView with, EventTime published) const {
  if (RowTable* table = parts(index).table) table->adopt(*with.table());
  const EventTime whole_from = kept_from(index, published);
  std::vector<std::unique_ptr<History>> shards = with.take_shards();
  for (RowSetShard* shard : parts(index).shards)
    shard->replace_slice(scope_.slice, std::move(shards[shard->shard()]), whole_from, published);
}

void LiveSlice::raise_watermark(std::size_t partition, EventTime to) const {
  Watermarks found;
  if (scope_.sliced()) {
    found.advance(scope_.slice, to);
  } else {
    found.advance_all(to);
  }
  if (SourcePartition* own = this->partition(partition)) own->raise_watermarks(found);
}

}  // namespace tidegate
