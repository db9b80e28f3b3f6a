#include "runtime/finalize/output_folder.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "messages/outputs.hpp"
#include "plan/tumble.hpp"
#include "runtime/checkpoint/output_recovery.hpp"
#include "runtime/finalize/table_sources.hpp"

namespace tidegate {

OutputFolder::OutputFolder(const Topology& topology, const FinalizePlan& table, Disk& disk,
                           MarkerFolder& markers, const FinalizerStart& start, const SavedTable* saved)
    : topology_(topology),
      table_(table),
      disk_(disk),
      markers_(markers),
      claim_(claim_folder(table, disk, topology.options, start, saved)),
      output_(topology.plan, table, *table.output, disk, topology.options.durable) {
  using Kind = WriterFile::Kind;
  const GateOptions& options = topology.options;
  if (claim_.resumes() || claim_.is_backfill()) writer_ = claim_.writer.value_or(WriterFile{});
  if (!claim_.is_backfill()) {
    writer_.kind = writer_kind(start, options);
    return;
  }
  if (options.durable) writer_.kind = std::max(writer_.kind, Kind::bounded);
  TimeSpan range{options.from, options.to};
  // A replay publishes open windows at its end, which the node would then publish again with other values.
  if (belongs_to_node() && table.output >= output::first_feature)
    range.to = std::min(range.to, markers.watermark());
  backfill_.emplace(table, disk, markers, range);
}

void OutputFolder::recover(const PartitionFiles::SavedSizes& saved, EventTime watermark, GateStart& gate) {
  if (backfill_) return;
  // Without positions, a folder whose watermark is ahead of the state's shows that the state is a restored
  // backup.
  const bool goes_by_watermark = writer_.written.positions.empty() && markers_.watermark() > watermark;
  output_.set_written(goes_by_watermark ? WrittenPositions{markers_.final_before(), {}} : writer_.written);
  output_.files().set_final_before(markers_.final_before());
  output_.files().recover(saved, [&](OutputFile& file, const std::string& path, std::uint64_t from) {
    recover_lines(topology_.plan, *table_.output, file, path, from, gate);
    output_.add_recovered_lines(file, from);
  });
}

std::set<EventTime> OutputFolder::take_over(EventTime whole_from, std::uint64_t new_id) {
  using Action = FolderClaim::Action;
  const bool is_new = claim_.action == Action::create || claim_.action == Action::start_over;
  if (is_new) {
    writer_.id = new_id;
    // The new id is written first, so that the state that wrote here before cannot mistake the new lines for
    // its own.
    writer_.write(disk_, table_.folder);
    markers_.remove_all();
    output_.files().remove_all();
    output_.files().set_parquet(table_.is_parquet);
  }
  const auto give_up = [&](EventTime partition, std::string_view fault) {
    if (!markers_.coverage().is_whole(partition)) return;
    log_warning("{} {}, so its partition gets no marker", output_.files().path_of(partition), fault);
    markers_.add_gap(table_.partition.span(partition));
    markers_.unmark(partition);
  };
  for (const EventTime partition : claim_.lost) give_up(partition, "has lost lines");
  for (const EventTime partition : claim_.grown) give_up(partition, "has lines of another writer");
  std::set<EventTime> with_data;
  if (const FeaturePlan* tumble = tumble_of(topology_.plan, *table_.output);
      tumble != nullptr && !is_new && !claim_.writer) {
    log_info("`{}`: filing the windows in {} by their start", table_.name, table_.folder);
    with_data = output_.repartition_windows();
    for (const EventTime partition : with_data) {
      if (output_.files().is_deleted(partition)) markers_.add_gap(table_.partition.span(partition));
    }
    markers_.publish(markers_.watermark(), with_data);
    // A window that is longer than a partition is still open in one that was marked as empty.
    markers_.unmark(table_.partition.start(tumbling_window(*tumble, markers_.watermark()).start));
  }
  if (!is_new) writer_.write(disk_, table_.folder);
  if (!backfill_) {
    add_gap_before(whole_from);
    return with_data;
  }
  output_.start_backfill(backfill_->range());
  if (claim_.action != Action::backfill) return with_data;
  // The removed lines are recorded, because a later backfill must know of them and will not find them.
  writer_.erased.merge(output_.oldest_in_range());
  writer_.write(disk_, table_.folder);
  backfill_->clear(output_);
  return with_data;
}

EventTime OutputFolder::oldest_erased() const {
  const TimeSpan range = backfill_->range();
  const auto oldest = writer_.erased.lower_bound(range.from);
  return oldest != writer_.erased.end() && *oldest < range.to ? *oldest : EventTime::max();
}

EventTime OutputFolder::finish_backfill(TimeSpan input, InputStart start,
                                        const std::set<EventTime>& with_data) {
  const TimeSpan range = backfill_->range();
  const bool has_lost = oldest_erased() < std::min(start.record, start.line);
  if (has_lost) {
    log_warning(
        "`{}`: {} had lines from before the input begins, so their partitions get no marker. Backfill again "
        "with the older input too.",
        table_.name, table_.folder);
    // A window's line is older than its first record, and may lack the records before that.
    const EventTime first = start.record.finite() ? start.record : start.line;
    const EventTime last_erased = *std::prev(writer_.erased.lower_bound(range.to));
    input.from = std::max(input.from, first.finite() ? first : table_.partition.end(last_erased));
  }
  backfill_->finish(input, has_lost, with_data);
  const auto is_replaced = [&](EventTime time) { return range.contains(time) && input.contains(time); };
  if (std::erase_if(writer_.erased, is_replaced) > 0) writer_.write(disk_, table_.folder);
  return std::max(range.from, input.from);
}

void OutputFolder::add_gap_before(EventTime time) {
  markers_.add_gap({markers_.watermark(), reach_of_rows_before(table_, time)});
}

void OutputFolder::save_written_positions(WrittenPositions written) {
  if (written.is_behind(writer_.written)) return;
  writer_.written = std::move(written);
  writer_.write(disk_, table_.folder);
}

}  // namespace tidegate
