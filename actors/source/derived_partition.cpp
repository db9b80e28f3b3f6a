#include "actors/source/derived_partition.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace tidegate {

DerivedPartition::DerivedPartition(const Topology& topology, const SourceSchema& schema,
                                   std::size_t partition, PartitionState state)
    : topology_(topology),
      source_(static_cast<std::size_t>(
          std::ranges::find(topology.plan.sources, schema.plan().name, &SourcePlan::name) -
          topology.plan.sources.begin())),
      trigger_(schema.plan().from.value_or(0)),
      partition_(partition),
      records_(topology, schema, partition, std::move(state),
               std::vector<Position>(topology.row_sets.size())),
      pending_(stream::name(stream::pending, partition, schema.plan().name), topology.options.durable),
      parent_(topology.plan.sources[parent()]),
      horizons_(topology.plan.features.size()) {
  parent_.advance({});
}

RoutedChunk DerivedPartition::follow(const RoutedChunk& routed, const DeliveryContext& parent,
                                     DeliveryContext& context) {
  const ChunkReceipt& receipt = *parent.receipt;
  // A root is also read again for its own features. Any other parent gives each record once.
  const Position known = topology_.plan.sources[receipt.source].from ? Position{} : fired_through();
  for (const Firing& firing : routed.firings) {
    if (firing.trigger == trigger_ && firing.position > known)
      pending_.add(firing.position, firing.slice, firing.placement, parent.read_at);
  }
  Progress update = *receipt.progress;
  update.partition = 0;
  parent_.advance(update);
  weak_.advance(update.weak);
  parent_settled_ = std::max({parent_settled_, known, routed.settled});
  root_read_ = std::max(fired_through(), routed.read);
  parent_greatest_ = std::min(receipt.greatest, receipt.redecided_until);
  pending_.close_through(parent_settled_);
  horizons_ = parent.horizons;

  const SourceSchema& schema = records_.schema();
  SourceBatch none = schema.evaluate(RecordBatch::of({}, schema.projection()), partition_);
  RoutedChunk made = pass_on(none, {}, std::move(update), context);
  // A root repeats its progress so that features look at what waits, and other tasks hear of it.
  made.is_news |= routed.is_news;
  return made;
}

RoutedChunk DerivedPartition::take(DecidedRecords& decided, DeliveryContext& context) {
  for (const Position position : decided.timed) pending_.start_timeout(position);
  SourceBatch& batch = decided.batch;
  std::vector<PlacedRow> rows;
  rows.reserve(batch.size());
  for (std::uint32_t row = 0; row < batch.size(); ++row) {
    // A trigger that was held when a rebuild began is decided twice, and one decision is enough.
    const std::optional<Placement> placement = pending_.take(batch.positions[row]);
    if (placement) rows.push_back({row, *placement});
  }
  std::ranges::sort(rows, {}, [&](const PlacedRow& placed) { return batch.positions[placed.row]; });
  if (!rows.empty()) weak_.advance(decided.weak);
  context.read_at = decided.read_at;
  return pass_on(batch, rows, {}, context);
}

RoutedChunk DerivedPartition::pass_on(SourceBatch& batch, std::span<const PlacedRow> rows, Progress progress,
                                      DeliveryContext& context) {
  progress.partition = partition_;
  progress.position = pending_.clear_of_late_through(parent_progress().position);
  progress.watermarks = advance_watermarks(progress.watermarks);
  progress.reader = reader_state();
  progress.extent = parent_progress().extent;
  progress.weak = weak_;
  const bool has_news = is_news(progress);
  told_.position = progress.position;
  told_.watermarks.advance(progress.watermarks);
  told_.reader = progress.reader;
  told_.weak = progress.weak;

  context.horizons = horizons_;
  context.receipt->greatest = std::min(parent_greatest_, pending_.greatest_before());
  const Position settled = pending_.clear_through(parent_settled_);
  records_.note_reach(std::max(fired_through(), root_read_), settled, progress);
  context.receipt->progress = std::make_shared<const Progress>(std::move(progress));
  RoutedChunk routed = records_.process_placed(batch, rows, context);
  routed.read = fired_through();
  routed.settled = settled;
  routed.is_news = has_news;
  unsaved_ = true;
  return routed;
}

bool DerivedPartition::is_news(const Progress& progress) const {
  const auto fields = [](const Progress& of) {
    return std::tuple(of.position, of.watermarks.common(), of.reader.read_through, of.reader.held_through,
                      of.reader.idle, of.reader.ended, of.weak.wait, of.weak.newest, of.weak.newest_unmet);
  };
  return fields(progress) != fields(told_) || !progress.watermarks.slices().empty();
}

ReaderState DerivedPartition::reader_state() const {
  ReaderState reader = parent_progress().reader;
  if (pending_.empty()) return reader;
  // A backfill's backlog lasts until its last record.
  if (reader.ended && !topology_.options.backfill) reader.read_through = ArrivalTime::max();
  constexpr Duration tick{1};
  const ArrivalTime handled = std::max(reader.read_through, reader.held_through);
  return {.read_through = std::min(reader.read_through, pending_.first_read() - tick),
          .unreachable = reader.unreachable && !reader.ended,
          .held_through = std::min(handled, pending_.first_untimed_read() - tick)};
}

Watermarks DerivedPartition::advance_watermarks(const Watermarks& moved) {
  const Watermarks& limits = parent_progress().watermarks;
  // With state, a later run may find that a source which has ended has grown, so the watermark stays.
  const bool is_final = parent_progress().reader.ended && !topology_.options.durable && !pending_.empty();
  Watermarks next;
  next.advance_all(std::max(told_.watermarks.common(), std::min(is_final ? EventTime::max() : limits.common(),
                                                                pending_.least_visible())));
  const auto advance = [&](std::string_view slice) {
    const EventTime to = std::min(limits.of(slice), pending_.least_visible(slice));
    if (to > std::max(next.common(), told_.watermarks.of(slice))) next.advance(slice, to);
  };
  for (const auto& slice : moved.slices()) advance(slice.first);
  for (const std::string_view slice : pending_.take_changed_slices()) advance(slice);
  // One slice's held trigger holds the common watermark back, so the other slices need their own.
  if (std::exchange(spread_common_, limits.common()) < limits.common() && next.common() < limits.common()) {
    for (const auto& slice : limits.slices()) advance(slice.first);
    for (const auto& listed : records_.schema().plan().slices) advance(listed.first);
    for (const auto& slice : records_.state().greatest_by_slice.slices()) advance(slice.first);
  }
  return next;
}

void DerivedPartition::save(Snapshot& snapshot) {
  records_.save(snapshot);
  pending_.save(snapshot);
  if (!std::exchange(unsaved_, false)) return;
  Bytes block;
  Packer out(block);
  weak_.pack(out);
  parent_.pack(out);
  snapshot.push_back(replace_stream(stream::name(stream::parent, partition_, records_.schema().plan().name),
                                    std::move(block)));
}

void DerivedPartition::restore(const SavedState& saved, const ReadTimes& held) {
  // A rebuild fires every trigger again, the held ones too.
  const bool is_rewound = fired_through() == Position{};
  const ReadTimes none;
  pending_.restore(saved, is_rewound ? none : held);
  if (is_rewound) return;
  saved.read(stream::name(stream::parent, partition_, records_.schema().plan().name),
             [&](std::string_view block) {
               Unpacker in(block);
               weak_ = WeakRows::unpack(in);
               for (const Progress& progress : SourceProgress::unpack(in)) parent_.advance(progress);
             });
}

}  // namespace tidegate
