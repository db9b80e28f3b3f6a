// What a partition tells of its records: rejects, late rows and its progress.
#include <algorithm>

#include "actors/source/source_partition.hpp"
#include "base/json_text.hpp"
#include "formats/debezium_meanings.hpp"

namespace tidegate {

bool SourcePartition::reject(std::size_t row, const std::string& reason, Work& work, bool is_used) {
  const RecordBatch& records = work.batch.records;
  const Frame& frame = records.frames[row];
  if (frame.change == ChangeKind::erase_old_key) return false;
  if (frame.position <= settled_before_) {
    if (work.routed.left_out++ == 0) work.routed.first_left_out = {frame.position, reason};
    return false;
  }
  ChunkReceipt& receipt = *work.context.receipt;
  ++receipt.counts.rejected;
  if (receipt.first_rejects.size() < ChunkReceipt::max_rejects)
    receipt.first_rejects.push_back({frame.position, reason});
  if (state_.has_written_reject(frame.position)) return false;
  OutputBatch& rejects = work.routed.rejects;
  Bytes& out = rejects.open_line();
  out.append(line_start_);
  append_integer(out, frame.position.value);
  if (is_used) out.append(R"(,"used":true)");
  out.append(R"(,"reason":)");
  append_json_string(out, reason);
  out.append(R"(,"raw":)");
  const std::size_t raw_begin = rejects.open_size();
  append_json_string(out, frame.envelope.size != 0 ? debezium::without_meanings(records.bytes[frame.envelope])
                                                   : records.text(row));
  const Span raw = Span::between(raw_begin, rejects.open_size());
  out.append("}\n");
  rejects.finish_record({.payload = raw});
  return false;
}

/// Of several features with a flaw, it names the last.
std::string SourcePartition::find_row_flaw(const SourceBatch& batch, std::size_t row) const {
  std::pair<std::size_t, std::string> last;
  for (const RowMaker& maker : schema_.row_makers()) {
    if (batch.records.frames[row].position <= row_positions_[maker.row_set()]) continue;
    for (const std::size_t feature : topology_.row_sets[maker.row_set()].features) {
      if (std::string flaw = maker.flaw(batch, row, feature); !flaw.empty() && feature >= last.first)
        last = {feature, std::move(flaw)};
    }
  }
  return last.second;
}

void SourcePartition::report_late(std::size_t row, Work& work) {
  const SourceBatch& batch = work.batch;
  const Stamp stamp = batch.stamp(row);
  RecordCounts& counts = work.counts();
  ++counts.late;
  const EventTime greatest =
      batch.flags[row].has_slice
          ? std::max(state_.greatest_by_slice.of(batch.slice(row)), work.progress.seen.of(batch.slice(row)))
          : state_.greatest;
  counts.greatest_disorder = std::max(counts.greatest_disorder, greatest - stamp.time);
  if (stamp.position <= state_.late_through || topology_.plan.outputs.late.empty()) return;
  Bytes& out = work.routed.late.open_line();
  out.append(line_start_);
  append_integer(out, stamp.position.value);
  out.append(R"(,"time":")");
  out.commit(write_time(out.room(max_time_length), stamp.time));
  out.append(R"(","watermark":")");
  out.commit(write_time(out.room(max_time_length), stamp.visible));
  out.append(R"(","event":)");
  out.append(batch.records.text(row));
  out.append("}\n");
  work.routed.late.finish_record({.time = stamp.time});
}

/// What an earlier run has read may have matched, so only a run that reads it all can tell of no match.
void SourcePartition::note_matched_filters(RecordCounts& counts) const {
  for (const RowMaker& maker : schema_.row_makers()) {
    const std::vector<std::size_t>& features = topology_.row_sets[maker.row_set()].features;
    if (is_resumed_ || matched_row_sets_[maker.row_set()])
      counts.matched_filters.insert(features.begin(), features.end());
  }
  for (const TriggerState& trigger : triggers_) {
    if (is_resumed_ || trigger.has_matched)
      counts.matched_filters.insert(topology_.plan.features.size() + trigger.maker->trigger());
  }
}

void SourcePartition::report_progress(Work& work) {
  ChunkReceipt& receipt = *work.context.receipt;
  work.progress.position = state_.position;
  work.progress.watermarks.advance_all(state_.watermarks.common());
  state_.greatest_by_slice.advance(work.progress.seen);
  if (unannounced_ || source_.slice.empty()) work.progress.seen = state_.seen(source_.slice.empty());
  if (std::exchange(unannounced_, false)) work.progress.watermarks = state_.watermarks;
  LogExtent& extent = work.progress.extent;
  extent.gap = state_.gap;
  extent.complete_from = state_.complete_from;
  extent.greatest = std::max(state_.greatest, state_.watermarks.leading());
  receipt.progress = std::make_shared<const Progress>(std::move(work.progress));
  // Only the triggers of a history read at its times, and they come in any order.
  const bool decides_history =
      partition_ == 0 && state_.position < history_end &&
      (!topology_.options.is_live || std::ranges::any_of(triggers_, &TriggerState::feeds));
  receipt.greatest = decides_history ? state_.greatest : std::max(state_.greatest, source_.history.until);
  const auto is_decided_again = [&](const TriggerState& trigger) {
    return trigger.fed_through < settled_before_;
  };
  if (state_.position < settled_before_ && std::ranges::any_of(triggers_, is_decided_again))
    receipt.redecided_until = state_.greatest_read;
  receipt.has_records = work.batch.size() > 0;
  receipt.has_used_records = state_.has_used_records;
}

}  // namespace tidegate
