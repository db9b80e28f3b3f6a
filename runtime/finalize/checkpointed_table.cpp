#include "runtime/finalize/checkpointed_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "actors/source/record_scanner.hpp"
#include "base/failure.hpp"
#include "messages/outputs.hpp"
#include "plan/destinations.hpp"
#include "runtime/feed/feeder.hpp"

namespace tidegate {

CheckpointedTable::CheckpointedTable(const Topology& topology, const FinalizePlan& plan, Disk& disk,
                                     TableReporter& report, TableSources::Settled settled,
                                     const FinalizerStart& start, const SavedTable* saved)
    : topology_(topology),
      plan_(plan),
      report_(report),
      sources_(topology, plan, std::move(settled)),
      rule_(plan.rules) {
  if (!plan.folder.empty()) markers_.emplace(disk, plan.folder, plan.partition);
  if (plan.is_parquet) markers_->write_parquet({topology.plan, plan, disk});
  if (plan.output) {
    folder_ = std::make_unique<OutputFolder>(topology, plan, disk, *markers_, start, saved);
  } else if (plan.source) {
    notifications_ = std::make_unique<Notifications>(topology.plan.sources[*plan.source], plan,
                                                     sources_.settled(*plan.source));
  }
  // A watermark describes one folder's lines, so it is not restored if the output now goes to another folder.
  if (saved != nullptr && (!folder_ || folder_->claim().resumes())) unpack(saved->progress);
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
  if (markers_) report_.merge_history(markers_->history());
  report_markers();
}

void CheckpointedTable::observe_chunk(std::size_t source, std::size_t partition, const Chunk& chunk,
                                      ArrivalTime date) {
  if (std::ranges::count(sources_.all(), source) == 0) return;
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

void CheckpointedTable::cut_output(const Feeder& feeder, const CutContext& context) {
  PartitionedOutput& output = folder_->output();
  TableCommit commit = output.take_commit();
  commit.id = std::to_string(context.checkpoint);
  commit.at = context.now;
  add(std::move(commit));
  for (const FinalizeCommand& command : report_.take_commands()) rule_.apply(command);
  for (const EventTime partition : output.apply_revisions()) {
    with_data_.insert(partition);
    if (partition < markers_->final_before()) changed_.emplace_back(partition, "repair");
  }
  files_cut_ = output.files().cut();
  trimmed_before_ = sources_.trimmed_before(feeder, rule_.watermark().finite());
  const bool is_withheld = sources_.check_withheld(context);
  const bool sources_ended = !is_withheld && sources_.declare_watermarks(rule_, feeder, context.now);
  const auto allowed = [&](bool closes_last) {
    return sources_.allowed(rule_, feeder,
                            closes_last ? sources_.end_of_rows(feeder, with_data_) : EventTime::min(),
                            context.wall_clock);
  };
  if (folder_->backfill() != nullptr) {
    input_start_.line = std::min(input_start_.line, output.oldest_line_time());
    if (!sources_ended || sources_.oldest_held(feeder) != EventTime::max() || std::exchange(has_ended_, true))
      return;
    backfill_end_ = {input_start_, sources_.end_of_input(feeder, with_data_),
                     allowed(!folder_->belongs_to_node())};
    return;
  }
  if (is_withheld) return;
  rule_.raise(allowed(sources_ended));
  const EventTime final_before = plan_.partition.start(rule_.watermark());
  output.files().set_final_before(final_before);
  if (rule_.watermark() > markers_->watermark()) output.note_caught_up();
  const bool changes_final =
      final_before > markers_->final_before() || (!with_data_.empty() && *with_data_.begin() < final_before);
  if (changes_final && topology_.options.durable && !sources_.is_feature())
    unrecorded_ = sources_.written_positions(feeder);
}

SavedTable CheckpointedTable::cut(const Feeder& feeder, const CutContext& context) {
  cut_at_ = context.now;
  if (folder_) {
    cut_output(feeder, context);
    return {plan_.name,       pack(),        destinations_of(topology_.plan)[*plan_.output].name,
            files_cut_.saved, folder_->id(), folder_->backfill() != nullptr};
  }
  for (TableCommit& commit : notifications_->take_commits()) add(std::move(commit));
  for (const FinalizeCommand& command : report_.take_commands()) rule_.apply(command);
  sources_.declare_watermarks(rule_, feeder, context.now, notifications_.get());
  rule_.raise(rule_.allowed());
  return {plan_.name, pack()};
}

void CheckpointedTable::prepare() {
  if (folder_) {
    folder_->output().files().make_durable(files_cut_);
    for (const EventTime partition : files_cut_.deleted) markers_->add_gap(plan_.partition.span(partition));
    if (folder_->backfill() == nullptr) folder_->add_gap_before(trimmed_before_);
    // Another writer's lines get a gap now, because the next start could not tell them from lines that this
    // run wrote after the checkpoint.
    for (const EventTime partition : files_cut_.grown) markers_->add_gap(plan_.partition.span(partition));
    if (!files_cut_.grown.empty()) {
      const EventTime partition = files_cut_.grown.front();
      throw Failure(
          fmt::format("something else has written to {}, so its partition gets no marker. Stop that writer, "
                      "and write the partition again with `replay --from {} --to {} --overwrite`.",
                      folder_->output().files().path_of(partition), format_time(partition),
                      format_time(plan_.partition.end(partition))));
    }
  }
  for (const auto& [commit, issues] : std::exchange(unreported_, {})) {
    report_.report_commit(commit, issues);
    for (const LateData& late : issues.late) changed_.emplace_back(late.partition, "late");
  }
  // A crash after the commit must not lose these.
  save_history();
}

void CheckpointedTable::save_history() {
  for (const auto& [partition, cause] : changed_)
    report_.add_change(plan_.partition, partition, cut_at_, cause);
  if (markers_) markers_->save_history(report_.history());
}

void CheckpointedTable::finish_backfill(const BackfillEnd& end) {
  const EventTime from =
      folder_->finish_backfill({trimmed_before_, end.input_end}, end.input_start, with_data_);
  for (const EventTime partition : with_data_) {
    if (partition < markers_->final_before())
      report_.add_change(plan_.partition, partition, cut_at_, "backfill");
  }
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
  report_.add_forced(rule_.forced());
  if (markers_) markers_->save_history(report_.history());
  if (markers_ && watermark.finite()) markers_->publish(watermark, with_data_);
  // Only now do the Parquet files have the changes.
  if (plan_.is_parquet) save_history();
  changed_.clear();
  report_markers();
  with_data_.erase(with_data_.begin(), with_data_.lower_bound(plan_.partition.start(watermark)));
  report_.set_slices(sources_.slices(rule_), rule_.retired());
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
  for (auto left = in.count(); left > 0; --left) with_data_.insert(plan_.partition.start(in.event_time()));
  if (!in.done()) input_start_ = {in.event_time(), in.event_time()};
}

}  // namespace tidegate
