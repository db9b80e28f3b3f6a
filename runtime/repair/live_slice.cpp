#include "runtime/repair/live_slice.hpp"

#include "actors/feature/row_set_shard.hpp"
#include "actors/source/source_partition.hpp"
#include "storage/history/row_eraser.hpp"

namespace tidegate {

RowSetExchange::RowSetExchange(const RepairScope& scope, std::size_t index, const SliceView& outgoing,
                               const SliceView& incoming, EventTime horizon, EventTime published) {
  for (std::size_t shard = 0; shard < incoming.shards().size(); ++shard)
    shards.emplace_back(scope.topology, scope.rows(index), *outgoing.shards()[shard],
                        *incoming.shards()[shard], horizon, published);
  if (incoming.table() != nullptr) table_rows = incoming.table()->differing_rows(*outgoing.table());
}

void RowSetExchange::add_later(const RepairScope& scope, std::size_t index, const PackedRows& outgoing,
                               const PackedRows& incoming) {
  const auto shard_for = [&](const RowView& row) -> SliceReplacement& {
    return shards[shard_of(row.hash, shards.size())];
  };
  outgoing.for_each([&](const RowView& row) {
    if (row.stamp.op != Op::truncate) shard_for(row).changed.emplace(row.key);
  });
  RowEraser eraser(scope.topology, scope.rows(index));
  incoming.for_each([&](RowView row) {
    if (eraser.applies() && eraser.apply(row) == RowEraser::Outcome::dropped) return;
    for (SliceReplacement& shard : shards) {
      if (shard.history && (row.stamp.op == Op::truncate || &shard == &shard_for(row)))
        shard.history->add(row, {});
    }
    if (row.stamp.op == Op::truncate) return;
    shard_for(row).changed.emplace(row.key);
    shard_for(row).rows.add(row);
  });
  for (const SliceReplacement& shard : shards) {
    if (shard.history) shard.history->finish_adding();
  }
}

History& LiveSlice::history_of(std::size_t index, std::string_view key) const {
  const std::vector<RowSetShard*>& shards = parts(index).shards;
  return shards[shard_of(hash_text(key), shards.size())]->store().history();
}

std::vector<PackedRows> LiveSlice::with_copy(
    const std::function<void(std::vector<PackedRows> rows)>& work) const {
  std::vector<PackedRows> rows(scope_.row_sets.size());
  std::vector<std::pair<std::size_t, const History*>> frozen;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    for (RowSetShard* shard : parts(index).shards)
      frozen.emplace_back(index, &shard->store().freeze(scope_.slice));
  }
  std::vector<PackedRows> of_others(rows.size());
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (const RowTable* table = parts(index).table)
      table->add_versions_of_other_tasks(scope_.topology, scope_.slice, of_others[index]);
  }
  host_.run_beside([&] {
    for (const auto& part : frozen) part.second->save([&](const RowView& row) { rows[part.first].add(row); });
    for (std::size_t index = 0; index < rows.size(); ++index)
      rows[index].add_all(std::move(of_others[index]));
    work(std::move(rows));
  });
  std::vector<PackedRows> later(scope_.row_sets.size());
  for (std::size_t index = 0; index < later.size(); ++index) {
    for (RowSetShard* shard : parts(index).shards) shard->store().thaw(scope_.slice, later[index]);
  }
  return later;
}

EventTime LiveSlice::dropped_before(std::size_t index) const {
  EventTime time;
  for (RowSetShard* shard : parts(index).shards) time = std::max(time, shard->store().dropped_before());
  return time;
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
  for (const Progress& progress : host_.feeder.sources()[scope_.source].progress.partitions()) {
    if (scope_.row_sets.empty()) marks.push_back({.position = progress.position.value});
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

void LiveSlice::serve_standby(const std::vector<SliceView>& standby,
                              const std::vector<std::vector<std::string>>& differing) const {
  for (std::size_t index = 0; scope_.topology.options.task && index < scope_.row_sets.size(); ++index) {
    if (RowTable* table = parts(index).table)
      table->also_serve(standby.empty() ? nullptr : standby[index].table(),
                        differing.empty() ? std::span<const std::string>() : differing[index]);
  }
}

bool LiveSlice::has_untold_versions() const {
  return std::ranges::any_of(scope_.row_sets, [&](std::size_t row_set) {
    const RowTable* table = parts_.row_sets[row_set].table;
    return table != nullptr && table->has_untold_versions();
  });
}

void LiveSlice::isolate(EventTime at) {
  isolated_at_ = at;
  isolate_shards(true);
  hold_watermark_records(true);
}

void LiveSlice::end_isolation() {
  isolate_shards(false);
  isolated_at_.reset();
}

void LiveSlice::isolate_shards(bool isolated) const {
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

void LiveSlice::replace(std::size_t index, SliceView& with, RowSetExchange& exchange,
                        EventTime published) const {
  if (RowTable* table = parts(index).table) table->adopt(*with.table(), exchange.table_rows);
  const EventTime whole_from = kept_from(index, published);
  for (RowSetShard* shard : parts(index).shards) {
    SliceReplacement& replacement = exchange.shards[shard->shard()];
    if (!replacement.history) replacement.history = with.take_shard(shard->shard());
    shard->replace_slice(scope_.slice, replacement, whole_from, published);
  }
}

void LiveSlice::revise(const RevisedWindow& window, bool undoes, std::int64_t revision) const {
  if (window.feature >= scope_.features.size())
    throw Failure("the state is damaged: a repair has a window of an unknown feature");
  const std::vector<FeatureShard*>& shards = parts_.features[scope_.features[window.feature]].shards;
  shards[shard_of(hash_text(window.key), shards.size())]->revise(
      {window.end, window.key, undoes ? window.after : window.before, undoes ? window.before : window.after,
       Number::parse(std::to_string(revision)).value_or(Number{})});
}

bool LiveSlice::has_revisions() const {
  return std::ranges::any_of(scope_.features, [&](std::size_t feature) {
    return std::ranges::any_of(parts_.features[feature].shards, &FeatureShard::has_revisions);
  });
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
