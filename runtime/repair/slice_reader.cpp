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
                         std::optional<PartitionRange> range, ArrivalTime date)
    : scope_(scope),
      reader_(std::move(reader)),
      range_(std::move(range)),
      date_(date),
      source_(reading_plan(scope.plan(), !range_)),
      records_(source_, range_ ? range_->partition : 0),
      rules_(source_, 0, records_, false),
      reached_(range_ ? range_->after : SliceLogPosition{}) {
  makers_.reserve(scope.features.size());
  for (const std::size_t feature : scope.features)
    makers_.emplace_back(scope.topology, feature, records_.fields());
  const std::vector<TriggerPlan>& triggers = scope.topology.plan.triggers;
  for (std::size_t trigger = 0; trigger < triggers.size(); ++trigger) {
    if (triggers[trigger].source != scope.source) continue;
    Trigger& added =
        triggers_.emplace_back(Trigger{TriggerMaker(scope.topology, trigger, records_.fields())});
    if (triggers[trigger].dedup && source_.changelog == Changelog::append)
      added.dedup = std::make_unique<TriggerDedup>(*scope.detached, trigger, 0, PartitionState{});
  }
}

bool SliceReader::read(std::size_t bytes, ReplayCounts& counts, RowFilter* filter, const RowCallback& take) {
  const Chunk chunk = reader_->read(bytes);
  for (RowMaker& maker : makers_) maker.start_chunk(chunk.frames.size());
  const std::size_t first_number = counts.used - exported_.size();
  for (const Frame& frame : chunk.frames) {
    reached_.position = std::max(reached_.position, frame.position.value);
    if (range_ && (frame.position.value <= range_->after.position || frame.position.value > range_->last))
      continue;
    ++counts.read;
    const std::string_view fault = accept(frame, chunk.bytes, counts);
    if (fault.empty() || (range_ && frame.position.value < range_->first) || counts.rejects++ > 0) continue;
    counts.first_reject = fmt::format("{}:{}: {}", reader_->name(), frame.position.value, fault);
  }
  std::vector<RoutedChunk::Rows> rows;
  rows.reserve(makers_.size());
  for (RowMaker& maker : makers_) rows.push_back({maker.feature(), maker.finish_chunk()});
  if (filter != nullptr && range_) filter->apply(range_->partition, chunk, rows);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    for (const RowBatch& batch : rows[index].batches) {
      for (const Row& row : batch.rows)
        take(index, batch.view(row),
             range_ ? std::string_view()
                    : exported_[export_record_index(batch.view(row)) - first_number].text);
    }
  }
  return !chunk.frames.empty();
}

std::string_view SliceReader::accept(const Frame& frame, const Bytes& bytes, ReplayCounts& counts) {
  const bool opened = records_.open(frame, bytes);
  reached_.last_arrival = std::max(reached_.last_arrival, records_.arrival());
  const bool by_arrival = reached_.last_arrival.finite();
  Record record;
  if (!opened || !records_.read(frame, by_arrival ? reached_.last_arrival : date_, by_arrival, record))
    return records_.fault();
  Stamp& stamp = record.stamp;
  // Other slices' records go through the rules too, because the rules' memory covers the whole partition.
  const std::optional<std::string_view> passed_over =
      record.is_watermark ? std::nullopt : apply_rules(frame, record);
  const bool moves_watermark = record.is_watermark || record.has_slice || !scope_.sliced();
  if (range_ && !passed_over && moves_watermark)
    leading_watermark_ = std::max(leading_watermark_, record.watermark);
  if (record.has_slice && record.slice != scope_.slice) return {};
  if (passed_over) return *passed_over;
  // An export is in no order, so none of its rows is late.
  stamp.visible = range_ ? std::max(stamp.time, reached_.watermark) : stamp.time;
  if (moves_watermark) reached_.watermark = std::max(reached_.watermark, record.watermark);
  if (record.is_watermark) return {};
  // A truncation in the log is skipped, because the live view already has it.
  if (stamp.op == Op::truncate)
    return range_ ? "" : "a truncation is of every slice, so an export cannot hold one";
  if (range_ && frame.position.value < range_->first) return {};
  if (!range_) {
    stamp.position = {first_export_position + static_cast<std::int64_t>(counts.used)};
    exported_.push_back(
        {std::string(record.json), std::string(bytes[frame.envelope]), frame.change, frame.time});
  }
  ++counts.used;
  for (RowMaker& maker : makers_) maker.add(record, records_.fields());
  return {};
}

std::optional<std::string_view> SliceReader::apply_rules(const Frame& frame, Record& record) {
  const FieldReader& fields = records_.fields();
  for (Trigger& trigger : triggers_) {
    trigger.matches = record.can_trigger && trigger.maker.matches(fields);
    if (!trigger.matches || !trigger.maker.lacks_id(fields)) continue;
    if (range_) return "it is a trigger without its id";
    trigger.matches = false;
  }
  if (range_ || source_.format != Format::debezium) {
    const LogRules::Verdict verdict = rules_.apply(frame, leading_watermark_, record);
    if (verdict == LogRules::Verdict::reject) return rules_.fault();
    if (verdict == LogRules::Verdict::drop) return "";
  } else if (scope_.sliced() && !record.has_slice && record.stamp.op == Op::erase) {
    return "no slice: an export is in no order, so its deletes must name their slice";
  }
  bool is_resent = false;
  for (Trigger& trigger : triggers_) {
    if (!trigger.matches || !trigger.dedup) continue;
    const std::string_view id = trigger.maker.id(fields, record.stamp.partition, frame.position);
    is_resent |=
        trigger.dedup->add(id, record.stamp.time, greatest_time_, true) == DedupMemory::Repeat::same_time;
  }
  if (range_) greatest_time_ = std::max(greatest_time_, record.stamp.time);
  if (is_resent) return "";
  return std::nullopt;
}

}  // namespace tidegate
