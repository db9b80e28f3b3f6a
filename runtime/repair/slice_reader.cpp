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
                         std::optional<Stretch> stretch, ArrivalTime date)
    : scope_(scope),
      reader_(std::move(reader)),
      stretch_(std::move(stretch)),
      date_(date),
      source_(reading_plan(scope.plan(), !stretch_)),
      records_(source_, stretch_ ? stretch_->partition : 0),
      reached_(stretch_ ? stretch_->after : LogMark{}) {
  makers_.reserve(scope.features.size());
  for (const std::size_t feature : scope.features)
    makers_.emplace_back(scope.topology, feature, records_.fields());
  const std::vector<TriggerPlan>& triggers = scope.topology.plan.triggers;
  for (std::size_t trigger = 0; stretch_ && trigger < triggers.size(); ++trigger) {
    if (triggers[trigger].source == scope.source)
      triggers_.emplace_back(scope.topology, trigger, records_.fields());
  }
}

bool SliceReader::read(std::size_t bytes, Counts& counts, RowFilter* filter, const Take& take) {
  const Chunk chunk = reader_->read(bytes);
  for (RowMaker& maker : makers_) maker.start_chunk(chunk.frames.size());
  const std::size_t first_number = counts.used - exported_.size();
  for (const Frame& frame : chunk.frames) {
    reached_.position = std::max(reached_.position, frame.position.value);
    if (stretch_ &&
        (frame.position.value <= stretch_->after.position || frame.position.value > stretch_->last))
      continue;
    ++counts.read;
    const std::string_view fault = accept(frame, chunk.bytes, counts);
    if (fault.empty() || (stretch_ && frame.position.value < stretch_->first) || counts.rejects++ > 0)
      continue;
    counts.first_reject = fmt::format("{}:{}: {}", reader_->name(), frame.position.value, fault);
  }
  std::vector<Routed::Rows> rows;
  rows.reserve(makers_.size());
  for (RowMaker& maker : makers_) rows.push_back({maker.feature(), maker.finish_chunk()});
  if (filter != nullptr && stretch_) filter->apply(stretch_->partition, chunk, rows);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    for (const RowBatch& batch : rows[index].batches) {
      for (const Row& row : batch.rows)
        take(index, batch.view(row),
             stretch_ ? std::string_view() : exported_[record_of(batch.view(row)) - first_number].text);
    }
  }
  return !chunk.frames.empty();
}

std::string_view SliceReader::accept(const Frame& frame, const Bytes& bytes, Counts& counts) {
  const bool opened = records_.open(frame, bytes);
  reached_.last_arrival = std::max(reached_.last_arrival, records_.arrival());
  const bool by_arrival = reached_.last_arrival.finite();
  Record record;
  if (!opened || !records_.read(frame, by_arrival ? reached_.last_arrival : date_, by_arrival, record))
    return records_.fault();
  Stamp& stamp = record.stamp;
  if (record.has_slice && record.slice != scope_.slice) return {};
  if (record.is_watermark) {
    reached_.watermark = std::max(reached_.watermark, stamp.time);
    return {};
  }
  for (TriggerMaker& trigger : triggers_) {
    if (record.can_trigger && trigger.matches(records_.fields()) && trigger.lacks_id(records_.fields()))
      return "it is a trigger without its id";
  }
  // An export is in no order, so none of its rows is late.
  stamp.visible = stretch_ ? std::max(stamp.time, reached_.watermark) : stamp.time;
  if (record.has_slice || !scope_.sliced())
    reached_.watermark = std::max(reached_.watermark, stamp.time - source_.out_of_order.value_or(forever));
  // The live view has the log's truncations.
  if (stamp.op == Op::truncate)
    return stretch_ ? "" : "a truncation is of every slice, so an export cannot hold one";
  if (stretch_ && frame.position.value < stretch_->first) return {};
  if (!stretch_) {
    stamp.position = {first_exported + static_cast<std::int64_t>(counts.used)};
    exported_.push_back(
        {std::string(record.json), std::string(bytes[frame.envelope]), frame.change, frame.time});
  }
  ++counts.used;
  for (RowMaker& maker : makers_) maker.add(record, records_.fields());
  return {};
}

}  // namespace tidegate
