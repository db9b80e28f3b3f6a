#include "messages/progress.hpp"

#include <algorithm>
#include "messages/answers.hpp"

namespace tidegate {
namespace {

/// A partition that is read again to rebuild one feature reports to all features what its log has lost since
/// the first reading. The features that still have the rows from that reading ignore the loss.
void advance_extent(Progress& known, const Progress& update) {
  LogExtent extent = update.extent;
  const bool lacks_records = known.position == Position{} || extent.gap == LogGap::unread ||
                             known.extent.complete_from == EventTime::max();
  if (!lacks_records || extent.complete_from == EventTime::min())
    extent.complete_from = known.extent.complete_from;
  if (update.position <= known.position) {
    extent.compacted_from = EventTime::max();
    extent.compacted_until = EventTime::min();
  }
  known.extent.advance(extent);
}

}  // namespace

WeakRows WeakRows::unpack(Unpacker& in) {
  return {static_cast<Wait>(std::min(in.count(), static_cast<std::uint64_t>(Wait::none))), in.event_time(),
          in.event_time()};
}

void SourceProgress::advance(const Progress& update) {
  while (partitions_.size() <= update.partition) {
    const std::size_t number = partitions_.size();
    totals_.set(number, Totals::of(partitions_.emplace_back(Progress{.partition = number})));
  }
  Progress& known = partitions_[update.partition];
  if (source_->from) {
    // Its partition has already left out the losses that do not concern it.
    known.extent.advance(update.extent);
    known.weak.advance(update.weak);
    weak_.advance(update.weak);
  } else {
    advance_extent(known, update);
  }
  known.position = std::max(known.position, update.position);
  known.watermarks.advance(update.watermarks);
  if (keeps_seen_) known.seen.advance(update.seen);
  known.reader = update.reader;
  totals_.set(update.partition, Totals::of(known));
}

const SourceProgress::Totals SourceProgress::nothing_known{ArrivalTime::min(), ArrivalTime::min(),
                                                           EventTime::min(), false};

SourceProgress::Totals SourceProgress::Totals::of(const Progress& partition) {
  const ReaderState& reader = partition.reader;
  if (reader.ended) return {.extent = partition.extent};
  return {reader.read_through,
          reader.unreachable ? ArrivalTime::max() : std::max(reader.read_through, reader.held_through),
          partition.watermarks.common(), false, partition.extent};
}

SourceProgress::Totals SourceProgress::Totals::joined(const Totals& other) const {
  LogExtent both = extent;
  both.advance(other.extent);
  both.gap = std::max(extent.gap, other.extent.gap);
  both.complete_from = std::max(extent.complete_from, other.extent.complete_from);
  return {std::min(read_through, other.read_through), std::min(backlog_through, other.backlog_through),
          std::min(least_watermark, other.least_watermark), ended && other.ended, both};
}

EventTime SourceProgress::min_watermark(std::string_view slice, bool skip_idle) const {
  if (ended()) return EventTime::max();
  if (partitions_.empty()) return EventTime::min();
  if (slice.empty() && source_->slice.empty() && !skip_idle) return totals().least_watermark;
  EventTime least = EventTime::max();
  const auto include = [&](const Progress& partition) {
    if (partition.reader.ended || (skip_idle && partition.reader.idle)) return;
    least = std::min(least, partition.watermarks.of(slice));
  };
  const auto listed =
      source_->slices.empty() ? source_->slices.end() : source_->slices.find(std::string(slice));
  if (listed == source_->slices.end()) {
    std::for_each(partitions_.begin(), partitions_.end(), include);
    return least;
  }
  // The history of every slice comes through the first partition.
  if (partitions_.front().watermarks.of(slice) < source_->history.until) include(partitions_.front());
  for (const std::size_t number : listed->second) {
    // A listed partition may yet appear.
    if (number >= partitions_.size()) return EventTime::min();
    include(partitions_[number]);
  }
  return least;
}

Watermarks SourceProgress::watermarks() const {
  Watermarks start;
  EventTime common = EventTime::max();
  for (const Progress& partition : partitions_) {
    if (!partition.reader.ended) common = std::min(common, partition.watermarks.common());
    for (const auto& known : partition.watermarks.slices())
      start.advance(known.first, watermark(known.first));
  }
  for (const auto& listed : source_->slices) start.advance(listed.first, watermark(listed.first));
  if (!partitions_.empty()) start.advance_all(common);
  return start;
}

void SourceProgress::pack(Packer& out) const {
  out.count(partitions_.size());
  for (const Progress& partition : partitions_) {
    out.position(partition.position);
    partition.watermarks.pack(out);
  }
  for (const Progress& partition : partitions_) partition.extent.pack(out);
  if (!source_->from) return;
  for (const Progress& partition : partitions_) partition.weak.pack(out);
}

std::vector<Progress> SourceProgress::unpack(Unpacker& in) {
  std::vector<Progress> partitions;
  for (auto left = in.count(); left > 0; --left) {
    partitions.push_back({partitions.size(), in.position(), Watermarks::unpack(in)});
  }
  if (in.done()) return partitions;
  for (Progress& partition : partitions) partition.extent = LogExtent::unpack(in);
  if (in.done()) return partitions;
  for (Progress& partition : partitions) partition.weak = WeakRows::unpack(in);
  return partitions;
}

}  // namespace tidegate
