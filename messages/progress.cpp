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
  const bool is_new = partitions_.size() <= update.partition;
  while (partitions_.size() <= update.partition) partitions_.push_back({.partition = partitions_.size()});
  Progress& known = partitions_[update.partition];
  const auto summed = [](const Progress& one) {
    const ReaderState& reader = one.reader;
    return std::tuple(reader.read_through, reader.held_through, reader.unreachable, reader.ended,
                      one.extent.complete_from, one.extent.gap);
  };
  const auto before = summed(known);
  if (is_new || known.watermarks.common() <= least_watermark_ || known.reader.ended) least_watermark_.reset();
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
  // Most updates change only what can be summed up without a pass over all partitions.
  if (is_new || summed(known) != before) totals_.reset();
  if (!totals_) return;
  LogExtent& all = totals_->extent;
  const LogExtent earlier = all;
  all.advance(known.extent);
  all.gap = earlier.gap;
  all.complete_from = earlier.complete_from;
}

const SourceProgress::Totals& SourceProgress::compute_totals() const {
  Totals totals{ArrivalTime::max(), ArrivalTime::max(), true};
  for (const Progress& partition : partitions_) {
    const EventTime complete_from = std::max(totals.extent.complete_from, partition.extent.complete_from);
    totals.extent.advance(partition.extent);
    totals.extent.complete_from = complete_from;
    const ReaderState& reader = partition.reader;
    if (reader.ended) continue;
    totals.ended = false;
    totals.read_through = std::min(totals.read_through, reader.read_through);
    if (!reader.unreachable)
      totals.backlog_through =
          std::min(totals.backlog_through, std::max(reader.read_through, reader.held_through));
  }
  return totals_.emplace(totals);
}

EventTime SourceProgress::min_watermark(std::string_view slice, bool skip_idle) const {
  if (ended()) return EventTime::max();
  if (partitions_.empty()) return EventTime::min();
  const bool is_common = slice.empty() && source_->slice.empty() && !skip_idle;
  if (is_common && least_watermark_) return *least_watermark_;
  EventTime least = EventTime::max();
  const auto include = [&](const Progress& partition) {
    if (partition.reader.ended || (skip_idle && partition.reader.idle)) return;
    least = std::min(least, partition.watermarks.of(slice));
  };
  const auto listed =
      source_->slices.empty() ? source_->slices.end() : source_->slices.find(std::string(slice));
  if (listed == source_->slices.end()) {
    std::for_each(partitions_.begin(), partitions_.end(), include);
    if (is_common) least_watermark_ = least;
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
