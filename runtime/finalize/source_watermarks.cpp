#include "runtime/finalize/source_watermarks.hpp"

#include <algorithm>

#include "runtime/feed/feeder.hpp"

namespace tidegate {

SourceWatermarks::SourceWatermarks(const Feeder& feeder, const SourcePlan& plan, std::size_t source) {
  const SourceProgress& known = feeder.sources()[source].progress;
  ended = known.ended();
  SourceProgress progress(plan);
  for (Progress partition : known.partitions()) {
    partition.reader.ended &= !ended;
    progress.advance(partition);
  }
  const Watermarks watermarks = progress.watermarks();
  common = watermarks.common();
  for (const auto& [slice, watermark] : watermarks.slices()) {
    if (watermark != EventTime::max()) slices[slice] = watermarks.of(slice);
  }
  for (const InputPartition& input : feeder.partitions()) {
    if (input.source == source)
      by_rows = std::max(by_rows, input.greatest - plan.out_of_order.value_or(forever));
  }
}

EventTime SourceWatermarks::least() const {
  EventTime lowest = slices.empty() ? common : EventTime::max();
  for (const auto& [slice, watermark] : slices) lowest = std::min(lowest, watermark);
  return lowest;
}

void SourceWatermarks::limit_to(const Watermarks& limits) {
  common = std::min(common, limits.common());
  for (auto& [slice, watermark] : slices) watermark = std::min(watermark, limits.of(slice));
}

void SourceWatermarks::keep_only(const std::vector<std::string>& listed) {
  std::erase_if(slices, [&](const auto& entry) { return std::ranges::count(listed, entry.first) == 0; });
  for (const std::string& slice : listed) slices.try_emplace(slice, common);
}

}  // namespace tidegate
