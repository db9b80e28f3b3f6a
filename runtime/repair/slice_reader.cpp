#include "runtime/repair/slice_reader.hpp"

#include <fmt/core.h>

namespace tidegate {
namespace {

SourcePlan reading_plan(SourcePlan source, bool is_export) {
  if (!is_export) return source;
  source.slices.clear();
  source.arrival.clear();
  return source;
}

}  // namespace

SliceReader::SliceReader(const RepairScope& scope, std::unique_ptr<PartitionReader> reader,
                         std::optional<PartitionRange> range, ArrivalTime date, TimeSpan wanted)
    : scope_(scope),
      reader_(std::move(reader)),
      range_(std::move(range)),
      date_(date),
      wanted_(wanted),
      source_(reading_plan(scope.plan(), !range_)),
      schema_(scope.topology, scope.source, &source_),
      decoder_(schema_.make_decoder()),
      rules_(schema_, 0, false),
      reached_(range_ ? range_->after : SliceLogPosition{}) {
  for (const TriggerMaker& maker : schema_.trigger_makers()) {
    Trigger& added = triggers_.emplace_back(Trigger{maker});
    if (scope.topology.plan.triggers[maker.trigger()].dedup && source_.changelog == Changelog::append)
      added.dedup = std::make_unique<TriggerDedup>(*scope.detached, maker.trigger(), 0, PartitionState{});
  }
}

bool SliceReader::read(std::size_t bytes, ReplayCounts& counts, RowFilter* filter, const RowCallback& take) {
  Chunk chunk = reader_->read(bytes);
  const bool got_some = !chunk.frames.empty();
  if (got_some) reached_.position = std::max(reached_.position, chunk.frames.back().position.value);
  SourceBatch batch = schema_.evaluate(decoder_.decode(std::move(chunk)), range_ ? range_->partition : 0);
  const std::size_t first_number = counts.used - exported_.size();
  Selection used;
  for (std::size_t row = 0; row < batch.size(); ++row) {
    const std::int64_t position = batch.records.frames[row].position.value;
    if (range_ && (position <= range_->after.position || position > range_->last)) continue;
    ++counts.read;
    const std::string_view fault = accept(batch, row, used, counts);
    if (fault.empty() || (range_ && position < range_->first) || counts.rejects++ > 0) continue;
    counts.first_reject = fmt::format("{}:{}: {}", reader_->name(), position, fault);
  }

  std::vector<RoutedChunk::Rows> rows;
  rows.reserve(schema_.row_makers().size());
  for (const RowMaker& maker : schema_.row_makers())
    rows.push_back({maker.row_set(), maker.make(batch, used)});
  if (filter != nullptr && range_) filter->apply(range_->partition, batch, rows);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    for (const RowBatch& made : rows[index].batches) {
      made.for_each([&](const RowView& row) {
        take(index, row,
             range_ ? std::string_view() : exported_[export_record_index(row) - first_number].text);
      });
    }
  }
  return got_some;
}

std::string_view SliceReader::accept(SourceBatch& batch, std::size_t row, Selection& rows,
                                     ReplayCounts& counts) {
  // An export is in no order, so it has only the earlier readings.
  if (range_)
    schema_.reader().settle_repeated_hour(batch, row, std::max(newest_, reached_.watermark),
                                          reached_.last_arrival);
  reached_.last_arrival = std::max(reached_.last_arrival, batch.arrival(row));
  if (!schema_.reader().admits(batch, row, reached_.last_arrival, date_, fault_)) return fault_;
  if (!first_time_.finite()) first_time_ = batch.times[row];
  const EventTime watermark = schema_.reader().watermark_of(batch, row, reached_.last_arrival);
  // Other slices' records go through the rules too, because the rules' memory covers the whole partition.
  const std::optional<std::string_view> passed_over =
      batch.flags[row].is_watermark ? std::nullopt : apply_rules(batch, row);
  const SourceBatch::Flags record = batch.flags[row];
  const bool moves_watermark = record.is_watermark || record.has_slice || !scope_.sliced();
  if (!passed_over) newest_ = std::max(newest_, batch.times[row]);
  if (range_ && !passed_over && moves_watermark) leading_watermark_ = std::max(leading_watermark_, watermark);
  if (record.has_slice && batch.slice(row) != scope_.slice) return {};
  if (passed_over) return *passed_over;

  // An export is in no order, so none of its rows is late.
  if (range_) batch.visible[row] = std::max(batch.times[row], reached_.watermark);
  if (moves_watermark) reached_.watermark = std::max(reached_.watermark, watermark);
  if (record.is_watermark) return {};
  // A truncation in the log is skipped, because the live view already has it.
  if (record.op == Op::truncate)
    return range_ ? "" : "a truncation is of every slice, so an export cannot hold one";
  Frame& frame = batch.records.frames[row];
  if (range_ && (frame.position.value < range_->first || batch.times[row] < source_.history.until)) return {};
  if (!wanted_.contains(batch.times[row])) return {};
  if (!range_) {
    frame.position = {first_export_position + static_cast<std::int64_t>(counts.used)};
    batch.positions[row] = frame.position;
    exported_.push_back(
        {batch.records.text(row), std::string(batch.text(frame.envelope)), frame.change, frame.time});
  }
  ++counts.used;
  rows.push_back(static_cast<std::uint32_t>(row));
  return {};
}

std::optional<std::string_view> SliceReader::apply_rules(SourceBatch& batch, std::size_t row) {
  const SourceBatch::Flags record = batch.flags[row];
  for (Trigger& trigger : triggers_) {
    trigger.matches = record.can_trigger && trigger.maker.matches(batch, row);
    if (!trigger.matches || !trigger.maker.lacks_id(batch, row)) continue;
    if (range_) return "it is a trigger without its id";
    trigger.matches = false;
  }
  if (range_ || source_.format != Format::debezium) {
    const LogRules::Verdict verdict = rules_.apply(batch, row, leading_watermark_);
    if (verdict == LogRules::Verdict::reject) return rules_.fault();
    if (verdict == LogRules::Verdict::drop) return "";
  } else if (scope_.sliced() && !record.has_slice && record.op == Op::erase) {
    return "no slice: an export is in no order, so its deletes must name their slice";
  }

  bool is_resent = false;
  for (Trigger& trigger : triggers_) {
    if (!trigger.matches || !trigger.dedup) continue;
    is_resent |= trigger.dedup->add(trigger.maker.id(batch, row, spare_), batch.times[row], greatest_time_,
                                    true) == DedupMemory::Repeat::same_time;
  }
  if (range_) greatest_time_ = std::max(greatest_time_, batch.times[row]);
  if (is_resent) return "";
  return std::nullopt;
}

}  // namespace tidegate
