#include "runtime/finalize/checkpointed_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "actors/source/record_scanner.hpp"
#include "base/failure.hpp"
#include "messages/outputs.hpp"
#include "plan/destinations.hpp"
#include "plan/tumble.hpp"
#include "runtime/feed/feeder.hpp"
#include "runtime/finalize/partitions.hpp"
#include "runtime/finalize/source_watermarks.hpp"

namespace tidegate {

CheckpointedTable::CheckpointedTable(const Topology& topology, const FinalizePlan& plan, Disk& disk,
                                     TableReporter& report, Settled settled, const FinalizerStart& start,
                                     const SavedTable* saved)
    : topology_(topology),
      plan_(plan),
      report_(report),
      settled_(std::move(settled)),
      rule_(plan.rules),
      was_isolated_(topology.options.durable) {
  if (!plan.folder.empty()) markers_.emplace(disk, plan.folder, plan.partition);
  if (plan.is_parquet) markers_->write_parquet({topology.plan, plan, disk});
  if (plan.output) {
    sources_ = sources_behind(topology.plan, *plan.output);
    folder_ = std::make_unique<OutputFolder>(topology, plan, disk, *markers_, start, saved);
  } else if (plan.source) {
    sources_ = {*plan.source};
    notifications_ =
        std::make_unique<Notifications>(topology.plan.sources[*plan.source], plan, settled_[*plan.source]);
  }
  // A watermark describes one folder's lines, so it is not restored if the output now goes to another folder.
  if (saved != nullptr && (!folder_ || folder_->claim().resumes())) unpack(saved->progress);
}

bool CheckpointedTable::is_feature() const {
  return plan_.output >= output::first_feature;
}

void CheckpointedTable::recover(const PartitionFiles::SavedSizes& saved, GateStart& gate) {
  folder_->recover(saved, rule_.watermark(), gate);
}

void CheckpointedTable::take_over(EventTime whole_from, std::uint64_t new_id) {
  if (folder_) {
    with_data_.merge(folder_->take_over(whole_from, new_id));
    if (folder_->backfill() == nullptr) rule_.raise(markers_->watermark());
    if (folder_->backfill() != nullptr) oldest_erased_ = folder_->oldest_erased();
  }
  report_markers();
}

void CheckpointedTable::observe_chunk(std::size_t source, std::size_t partition, const Chunk& chunk,
                                      ArrivalTime date) {
  if (std::ranges::find(sources_, source) == sources_.end()) return;
  if (notifications_) return notifications_->read(partition, chunk, date);
  if (!oldest_erased_.finite() || input_start_.record <= oldest_erased_) return;
  RecordScanner records(topology_.plan.sources[source]);
  const SourceBatch batch = records.read(chunk, partition);
  records.for_each_usable(batch, date, [&](std::size_t row) {
    if (!batch.flags[row].is_watermark) input_start_.record = std::min(input_start_.record, batch.times[row]);
  });
}

void CheckpointedTable::add(TableCommit commit) {
  FinalizationRule::CommitIssues issues = rule_.add(commit);
  for (const auto& [key, bounds] : commit.parts()) {
    if (key.second.finite()) with_data_.insert(key.second);
  }
  if (!issues.late.empty() || issues.lacks_bounds || issues.is_ahead)
    unreported_.emplace_back(std::move(commit), std::move(issues));
}

bool CheckpointedTable::take_source_watermarks(const Feeder& feeder, EventTime now) {
  const Plan& plan = topology_.plan;
  const bool all_ended = std::ranges::all_of(
      sources_, [&](std::size_t source) { return feeder.sources()[source].progress.ended(); });
  const bool by_statistics = plan_.rules.strategy == Strategy::statistics;
  EventTime common = EventTime::max();
  for (const std::size_t source : sources_) {
    SourceWatermarks watermarks(feeder, plan.sources[source], source);
    const bool steps_aside = watermarks.ended && !all_ended;
    const auto trusted = [&](EventTime watermark) {
      if (steps_aside) return now;
      if (by_statistics) watermark = watermarks.heartbeat(watermark);
      return notifications_ ? notifications_->plausible_watermark(watermark, now) : watermark;
    };
    if (plan_.output && !by_statistics) {
      if (!steps_aside) common = std::min(common, watermarks.least());
      continue;
    }
    common = std::min(common, trusted(watermarks.common));
    if (plan.sources[source].slice.empty()) watermarks.slices[""] = watermarks.common;
    for (const auto& [slice, watermark] : watermarks.slices)
      rule_.declare_watermark(plan_.output ? slice_behind(plan, *plan_.output, source, slice) : slice,
                              trusted(watermark));
  }
  if (common.finite()) rule_.declare_watermark(std::nullopt, common);
  return all_ended;
}

/// A source that is read again for a new feature keeps its old watermarks, although the feature is still far
/// behind them.
bool CheckpointedTable::is_rebuilding(const Feeder& feeder) const {
  const std::vector<Position>& settled = settled_[sources_.front()];
  return std::ranges::any_of(
      feeder.sources()[sources_.front()].progress.partitions(), [&](const Progress& at) {
        return !at.reader.ended && at.partition < settled.size() && at.position < settled[at.partition];
      });
}

EventTime CheckpointedTable::oldest_held(const Feeder& feeder) const {
  EventTime oldest = EventTime::max();
  const std::vector<TriggerLoad>& loads = feeder.status().triggers;
  for (std::size_t trigger = 0; trigger < loads.size() && !is_feature(); ++trigger) {
    if (plan_.output == output::decisions || topology_.plan.triggers[trigger].divert_degraded)
      oldest = std::min(oldest, loads[trigger].oldest);
  }
  return oldest;
}

EventTime CheckpointedTable::newest_record(const Feeder& feeder) const {
  EventTime newest;
  for (const InputPartition& partition : feeder.partitions()) {
    if (std::ranges::find(sources_, partition.source) != sources_.end())
      newest = std::max(newest, partition.greatest);
  }
  return newest;
}

EventTime CheckpointedTable::trimmed_before(const Feeder& feeder) const {
  EventTime time;
  for (const std::size_t source : sources_) {
    const SourcePlan& settings = topology_.plan.sources[source];
    time = std::max(time, settings.complete_from);
    if (settings.accepts_start || settings.complete_from.finite()) continue;
    for (const Progress& at : feeder.sources()[source].progress.partitions()) {
      // If the table has a watermark, the start of the log was read before it was trimmed.
      const bool matters = at.extent.gap == LogGap::unread || !rule_.watermark().finite();
      if (matters && at.extent.complete_from.finite()) time = std::max(time, at.extent.complete_from);
    }
  }
  return time;
}

EventTime CheckpointedTable::end_of_lines(const Feeder& feeder) const {
  // A line whose `column` is ahead of every record does not show that the partitions before it are complete.
  const auto past = plan_.column.empty()
                        ? with_data_.end()
                        : with_data_.upper_bound(plan_.rules.limit_for(newest_record(feeder)));
  if (past == with_data_.begin()) return EventTime::min();
  EventTime last = *std::prev(past) + (plan_.partition - Duration{1});
  if (const FeaturePlan* tumble = tumble_of(topology_.plan, *plan_.output))
    last = tumbling_window(*tumble, last).end - Duration{1};
  return partition_start(last, plan_.partition) + plan_.partition;
}

EventTime CheckpointedTable::allowed_for_output(const Feeder& feeder, bool closes_last,
                                                EventTime wall_clock) const {
  if (is_feature() && is_rebuilding(feeder)) return rule_.watermark();
  const EventTime unwritten =
      is_feature() ? EventTime::max() : std::min(topology_.options.to, oldest_held(feeder));
  const FeaturePlan* tumble = tumble_of(topology_.plan, *plan_.output);
  // A window belongs to the partition of its start, but is written only at its end.
  const auto closed_by = [&](EventTime time) {
    return tumble != nullptr ? tumbling_window(*tumble, time).start : time;
  };
  EventTime allowed = closed_by(rule_.allowed(unwritten));
  if (closes_last)
    allowed = std::max(allowed, std::min(end_of_lines(feeder), unwritten - plan_.rules.margin));
  return std::min(allowed, closed_by(plan_.rules.limit_for(wall_clock)));
}

WrittenPositions CheckpointedTable::written_positions(const Feeder& feeder) const {
  WrittenPositions written{oldest_held(feeder), {}};
  for (const std::size_t source : sources_) {
    std::vector<Position>& last = written.positions[topology_.plan.sources[source].name] = settled_[source];
    for (const Progress& at : feeder.sources()[source].progress.partitions()) {
      last.resize(std::max(last.size(), at.partition + 1));
      last[at.partition] = std::max(last[at.partition], at.position);
    }
  }
  return written;
}

void CheckpointedTable::cut_output(const Feeder& feeder, const CutContext& context) {
  PartitionedOutput& output = folder_->output();
  TableCommit commit = output.take_commit();
  commit.id = std::to_string(context.checkpoint);
  commit.at = context.now;
  add(std::move(commit));
  files_cut_ = output.files().cut();
  trimmed_before_ = trimmed_before(feeder);
  // What a repair held back is published only after the checkpoint that ends the isolation.
  const bool withheld = std::exchange(was_isolated_, context.is_isolated) || context.is_isolated;
  const bool sources_ended = !(withheld && is_feature()) && take_source_watermarks(feeder, context.now);

  if (folder_->backfill() != nullptr) {
    input_start_.line = std::min(input_start_.line, output.oldest_line_time());
    if (!sources_ended || oldest_held(feeder) != EventTime::max() || std::exchange(has_ended_, true)) return;
    EventTime input_end = std::max(partition_start(newest_record(feeder), plan_.partition) + plan_.partition,
                                   end_of_lines(feeder));
    for (const std::size_t source : sources_)
      input_end =
          std::max(input_end, SourceWatermarks(feeder, topology_.plan.sources[source], source).least());
    backfill_end_ = {input_start_, input_end,
                     allowed_for_output(feeder, !folder_->belongs_to_node(), context.wall_clock)};
    return;
  }
  if (withheld && is_feature()) return;
  rule_.raise(allowed_for_output(feeder, sources_ended, context.wall_clock));
  const EventTime final_before = partition_start(rule_.watermark(), plan_.partition);
  output.files().set_final_before(final_before);
  if (rule_.watermark() > markers_->watermark()) output.note_caught_up();
  const bool changes_final =
      final_before > markers_->final_before() || (!with_data_.empty() && *with_data_.begin() < final_before);
  if (changes_final && topology_.options.durable && !is_feature()) unrecorded_ = written_positions(feeder);
}

SavedTable CheckpointedTable::cut(const Feeder& feeder, const CutContext& context) {
  if (folder_) {
    cut_output(feeder, context);
    return {plan_.name,       pack(),        destinations_of(topology_.plan)[*plan_.output].name,
            files_cut_.saved, folder_->id(), folder_->backfill() != nullptr};
  }
  for (TableCommit& commit : notifications_->take_commits()) add(std::move(commit));
  take_source_watermarks(feeder, context.now);
  rule_.raise(rule_.allowed());
  return {plan_.name, pack()};
}

void CheckpointedTable::prepare() {
  if (folder_) {
    folder_->output().files().make_durable(files_cut_);
    for (const EventTime partition : files_cut_.deleted)
      markers_->add_gap({partition, partition + plan_.partition});
    if (folder_->backfill() == nullptr) folder_->add_gap_before(trimmed_before_);
    // Another writer's lines get a gap now, because the next start could not tell them from lines that this
    // run wrote after the checkpoint.
    for (const EventTime partition : files_cut_.grown)
      markers_->add_gap({partition, partition + plan_.partition});
    if (!files_cut_.grown.empty()) {
      const EventTime partition = files_cut_.grown.front();
      throw Failure(
          fmt::format("something else has written to {}, so its partition gets no marker. Stop that writer, "
                      "and write the "
                      "partition again with `replay --from {} --to {} --overwrite`.",
                      folder_->output().files().path_of(partition), format_time(partition),
                      format_time(partition + plan_.partition)));
    }
  }
  for (const auto& [commit, issues] : std::exchange(unreported_, {})) report_.report_commit(commit, issues);
}

void CheckpointedTable::finish_backfill(const BackfillEnd& end) {
  const EventTime from =
      folder_->finish_backfill({trimmed_before_, end.input_end}, end.input_start, with_data_);
  // A node that resumes in this folder has yet to write the lines between its watermark and the range.
  const EventTime watermark = std::min(end.watermark, folder_->backfill()->range().to);
  if (watermark <= std::max(from, markers_->watermark())) return;
  if (folder_->belongs_to_node() && from > markers_->watermark()) return;
  folder_->add_gap_before(from);
  markers_->publish(watermark, with_data_);
}

void CheckpointedTable::report_markers() {
  if (!markers_ || plan_.iceberg) return;
  report_.set_missing_spans(markers_->coverage().missing_spans());
  report_.set_watermark(markers_->watermark());
}

EventTime CheckpointedTable::publish() {
  const EventTime watermark = rule_.watermark();
  if (auto written = std::exchange(unrecorded_, std::nullopt))
    folder_->save_written_positions(std::move(*written));
  if (const auto end = std::exchange(backfill_end_, std::nullopt)) finish_backfill(*end);
  if (markers_ && watermark.finite()) markers_->publish(watermark, with_data_);
  report_markers();
  with_data_.erase(with_data_.begin(), with_data_.lower_bound(partition_start(watermark, plan_.partition)));
  report_.set_slowest_slice(rule_.slowest_slice());
  return watermark;
}

std::string CheckpointedTable::pack() const {
  Bytes bytes;
  Packer out(bytes);
  rule_.pack(out);
  out.count(with_data_.size());
  for (const EventTime partition : with_data_) out.time(partition);
  if (folder_ && folder_->backfill() != nullptr) out.time(input_start_.record).time(input_start_.line);
  return std::string(bytes.view());
}

void CheckpointedTable::unpack(std::string_view bytes) {
  Unpacker in(bytes);
  rule_.unpack(in);
  for (auto left = in.count(); left > 0; --left)
    with_data_.insert(partition_start(in.event_time(), plan_.partition));
  if (!in.done()) input_start_ = {in.event_time(), in.event_time()};
}

}  // namespace tidegate
