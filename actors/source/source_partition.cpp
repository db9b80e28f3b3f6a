#include "actors/source/source_partition.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <numeric>

#include "base/json_text.hpp"
#include "plan/derived_sources.hpp"

namespace tidegate {

SourcePartition::SourcePartition(const Topology& topology, const SourceSchema& schema, std::size_t partition,
                                 PartitionState state, std::vector<Position> row_positions)
    : topology_(topology),
      schema_(schema),
      source_(schema.plan()),
      partition_(partition),
      state_(std::move(state)),
      row_positions_(std::move(row_positions)),
      rules_(schema, partition, topology.options.durable),
      promises_(source_.name, partition, state_),
      landing_(topology, schema, partition),
      matched_row_sets_(topology.row_sets.size()),
      line_start_(
          fmt::format(R"({{"source":{},"partition":{},"position":)", json_string(source_.name), partition)),
      settled_before_(state_.settled),
      late_until_(state_.reached().leading()),
      is_resumed_(state_.settled != Position{}) {
  for (const TriggerMaker& maker : schema.trigger_makers()) {
    TriggerState& trigger =
        triggers_.emplace_back(TriggerState{&maker, topology.plan.triggers[maker.trigger()]});
    trigger.fired.resize(topology.options.shards);
    trigger.feeds = !sources_from(topology.plan, maker.trigger()).empty();
    if (trigger.plan.dedup)
      trigger.dedup = std::make_unique<TriggerDedup>(topology, maker.trigger(), partition, state_);
    const auto released = state_.released.find(trigger.plan.name);
    if (released != state_.released.end()) trigger.released = &released->second;
    if (state_.started_after.contains(trigger.plan.name))
      trigger.started_after = state_.started_after.at(trigger.plan.name);
  }
  // The log has no rows before the end of the history, and the first partition waits for those.
  if (partition > 0 && !source_.from) state_.watermarks.advance_all(source_.history.until);
}

void SourcePartition::follow_schema() {
  for (std::size_t number = 0; number < triggers_.size(); ++number)
    triggers_[number].maker = &schema_.trigger_makers()[number];
}

bool SourcePartition::has_seen(const SourceBatch& batch) const {
  Bytes spare;
  return rules_.has_seen(batch, 0) || std::ranges::any_of(triggers_, [&](const TriggerState& trigger) {
           return trigger.dedup && trigger.maker->matches(batch, 0) &&
                  trigger.dedup->has(trigger.maker->id(batch, 0, spare), batch.times[0]);
         });
}

void SourcePartition::erase() {
  const ErasedValues erased = erased_values();
  rules_.erase(erased);
  for (TriggerState& trigger : triggers_) {
    if (trigger.dedup && erased.concerns({trigger.plan.id})) trigger.dedup->erase(erased);
  }
}

void SourcePartition::keep_promise(EventTime watermark) {
  if (watermark == EventTime::min()) return;
  state_.watermarks.advance_all(watermark);
  state_.promised = std::max(state_.promised, watermark);
  // Whatever the log has lost was in it by now.
  if (state_.complete_from == EventTime::max())
    state_.complete_from = watermark + source_.max_delay.value_or(Duration{0});
  unsaved_ = true;
}

RoutedChunk SourcePartition::process(SourceBatch& batch, const DeliveryContext& context) {
  Work work{batch, context, {}, {.partition = partition_, .reader = context.reader}};
  work.rows.reserve(batch.size());
  for (std::size_t row = 0; !stopped_ && (row = accept_ordinary(row, work)) < batch.size(); ++row) {
    const Position position = batch.records.frames[row].position;
    if (position > settled_before_) finish_rebuild();
    keep_promise(promises_.take_through({position.value - 1}));
    stopped_ = !accept(row, work) && topology_.options.strict && position > settled_before_;
    state_.position = position;
    unsaved_ = true;
  }
  if (state_.position >= settled_before_) finish_rebuild();
  if (!stopped_) keep_promise(std::max(promises_.take_through(state_.position), context.promised));
  // What was not read must not be taken for complete.
  if (stopped_) work.progress.reader = {};
  state_.settled = std::max(state_.settled, state_.position);
  report_progress(work);
  route(work);
  work.routed.landed = landing_.land(batch, work.rows, settled_before_);
  if (context.receipt->progress->reader.ended) note_matched_filters(work.counts());
  work.routed.read = work.routed.settled = state_.position;
  return std::move(work.routed);
}

RoutedChunk SourcePartition::process_placed(SourceBatch& batch, std::span<const PlacedRow> rows,
                                            const DeliveryContext& context) {
  Work work{batch, context};
  work.rows.reserve(rows.size());
  for (const auto& [row, placement] : rows) {
    const bool is_faulty = batch.flags[row].is_faulty;
    if (is_faulty) fault_ = batch.faults[row].reason;
    if (is_faulty || !check_limits_and_ids(batch, row)) {
      if (placement.is_new) reject(row, fault_, work);
      continue;
    }
    batch.visible[row] = placement.visible;
    late_until_ = placement.late_until;
    if (placement.is_row) work.rows.push_back(row);
    work.counts().used += placement.is_new ? 1 : 0;
    work.counts().late += placement.is_new && placement.is_late ? 1 : 0;
    state_.has_used_records = true;
    fire_all(row, placement, work);
  }
  context.receipt->has_records = !rows.empty();
  context.receipt->has_used_records = state_.has_used_records;
  route(work);
  if (context.receipt->progress->reader.ended) note_matched_filters(work.counts());
  return std::move(work.routed);
}

void SourcePartition::note_reach(Position fired, Position settled, const Progress& progress) {
  state_.position = fired;
  state_.settled = settled;
  state_.watermarks.advance(progress.watermarks);
  state_.settled_watermarks = {};
  state_.greatest = std::max(state_.greatest, progress.seen.leading());
  state_.greatest_by_slice.advance(progress.seen);
  unsaved_ = true;
}

/// Today's settings may give lower watermarks than the ones that answers already rest on.
void SourcePartition::finish_rebuild() {
  if (state_.settled_watermarks.leading() == EventTime::min()) return;
  state_.watermarks.advance(std::exchange(state_.settled_watermarks, {}));
  unannounced_ = true;
}

/// Whether, from this position on, nothing that the partition remembers bears on an ordinary record but its
/// watermark and its greatest time.
bool SourcePartition::is_settled(Position position) const {
  const auto remembers = [&](const TriggerState& trigger) {
    return trigger.dedup || position <= trigger.started_after ||
           (trigger.released != nullptr && !trigger.released->empty() &&
            trigger.released->back() >= position);
  };
  return position > std::max(settled_before_, history_end) && !source_.dedup &&
         !state_.last_arrival.finite() && state_.complete_from != EventTime::max() &&
         state_.watermarks.slices().empty() && std::ranges::none_of(triggers_, remembers);
}

std::size_t SourcePartition::accept_ordinary(std::size_t begin, Work& work) {
  const SourceBatch& batch = work.batch;
  if (begin == batch.size() || !batch.flags[begin].is_ordinary || !is_settled(batch.positions[begin]))
    return begin;
  finish_rebuild();
  // The run ends at a record that is late, expired, in the future, or outside the times to decide.
  const Duration out_of_order = source_.out_of_order.value_or(forever);
  Duration slack = out_of_order;
  EventTime earliest = std::max(state_.watermarks.leading(), topology_.options.from);
  for (const TriggerState& trigger : triggers_) {
    slack = std::min(slack, trigger.plan.expire_after);
    earliest = std::max({earliest, state_.greatest - trigger.plan.expire_after, trigger.plan.start});
  }
  // The second bound keeps the subtraction below from overflowing.
  std::int64_t least = std::max(earliest.nanos, EventTime::min().nanos + slack.count());
  const std::int64_t limit = std::min(work.context.date.nanos, topology_.options.to.nanos);
  std::int64_t greatest = EventTime::min().nanos;
  std::size_t end = begin;
  const auto size = static_cast<std::size_t>(std::ranges::upper_bound(batch.positions, promises_.next()) -
                                             batch.positions.begin());
  for (; end < size; ++end) {
    const std::int64_t time = batch.times[end].nanos;
    if (!batch.flags[end].is_ordinary || batch.flags[end].may_be_flawed || time < least || time >= limit)
      break;
    greatest = std::max(greatest, time);
    least = std::max(least, time - slack.count());
  }
  if (end == begin) return begin;
  fire_ordinary(begin, end, work);

  state_.greatest = std::max(state_.greatest, {greatest});
  state_.greatest_read = std::max(state_.greatest_read, {greatest});
  state_.watermarks.advance_all(EventTime{greatest} - out_of_order);
  state_.position = batch.positions[end - 1];
  state_.has_used_records = unsaved_ = true;
  work.counts().used += end - begin;
  const std::size_t earlier = work.rows.size();
  work.rows.resize(earlier + end - begin);
  std::iota(work.rows.begin() + earlier, work.rows.end(), static_cast<std::uint32_t>(begin));
  return end;
}

bool SourcePartition::accept(std::size_t row, Work& work) {
  SourceBatch& batch = work.batch;
  const Frame& frame = batch.records.frames[row];
  if (frame.position <= history_end) return accept_history(row, work);
  const RecordReader& reader = schema_.reader();
  reader.settle_repeated_hour(batch, row, std::max(state_.greatest_read, state_.watermarks.leading()),
                              state_.last_arrival);
  if (batch.flags[row].is_in_repeated_hour) schema_.follow_time(batch, row);
  state_.last_arrival = std::max(state_.last_arrival, batch.arrival(row));
  if (!reader.admits(batch, row, state_.last_arrival, work.context.date, fault_) ||
      !check_limits_and_ids(batch, row))
    return reject(row, fault_, work);
  // By the time that the record states, which the order of its log may yet raise.
  const EventTime watermark = reader.watermark_of(batch, row, state_.last_arrival);
  const bool is_watermark = batch.flags[row].is_watermark;
  const LogRules::Verdict verdict = is_watermark || has_erased_key(batch, row)
                                        ? LogRules::Verdict::use
                                        : rules_.apply(batch, row, state_.watermarks.leading());
  if (verdict == LogRules::Verdict::reject) return reject(row, rules_.fault(), work);

  if (verdict == LogRules::Verdict::drop && frame.is_tombstone) {
    if (frame.compacted) note_extent(frame, batch.times[row], work);
    return true;
  }

  const std::uint64_t count =
      frame.position > settled_before_ && frame.change != ChangeKind::erase_old_key ? 1 : 0;
  state_.has_used_records = true;
  work.counts().used += count;
  if (verdict == LogRules::Verdict::drop) {
    work.counts().resent += count;
    return true;
  }
  if (frame.compacted || state_.complete_from == EventTime::max())
    note_extent(frame, is_watermark ? watermark : batch.times[row], work);
  if (is_watermark) {
    advance(row, watermark, work);
  } else if (batch.times[row] < source_.history.until) {
    // The history has this record, but a repeat of it comes in this partition.
    is_resent(batch, row, frame.position > settled_before_);
  } else {
    return use(row, watermark, work);
  }
  return true;
}

/// Such a record bypasses the rules of the log, which would remember its key again.
bool SourcePartition::has_erased_key(const SourceBatch& batch, std::size_t row) const {
  if (source_.format != Format::debezium || batch.times[row] > topology_.options.erasures.until())
    return false;
  return erased_values().is_in_key(batch.text(key_column(batch, schema_.record_key()).texts[row]),
                                   source_.primary_key, batch.times[row]);
}

ErasedValues SourcePartition::erased_values() const {
  const auto source = std::ranges::find(topology_.plan.sources, source_.name, &SourcePlan::name);
  return {topology_, static_cast<std::size_t>(source - topology_.plan.sources.begin())};
}

bool SourcePartition::accept_history(std::size_t row, Work& work) {
  SourceBatch& batch = work.batch;
  const Position position = batch.positions[row];
  const EventTime time = batch.times[row];
  if (position == history_end) {
    state_.watermarks.advance_all(source_.history.until);
    return true;
  }
  SourceBatch::Flags& flags = batch.flags[row];
  if (flags.is_faulty) return reject(row, batch.faults[row].reason, work);
  if (flags.is_watermark || time >= source_.history.until) return true;
  flags.can_trigger = flags.op == Op::put;
  if (!check_limits_and_ids(batch, row)) return partition_ > 0 || reject(row, fault_, work);
  const bool is_new = position > settled_before_;
  // It is in no order, so Debezium's rule of the log's order does not apply.
  const bool is_dropped = source_.format != Format::debezium &&
                          rules_.apply(batch, row, EventTime::min()) != LogRules::Verdict::use;
  const bool is_row = !is_dropped && !is_resent(batch, row, is_new);
  // The other partitions see the end of the history only for their `dedup`.
  if (partition_ > 0) return true;
  state_.has_used_records = true;
  work.counts().used += is_new ? 1 : 0;
  work.counts().resent += is_new && is_dropped ? 1 : 0;
  if (is_dropped) return true;
  if (is_row) work.rows.push_back(static_cast<std::uint32_t>(row));
  if (is_new && flags.has_slice) work.progress.seen.advance(batch.slice(row), time);
  return fire_all(row, {time, EventTime::min(), late_until_, false, is_row, is_new}, work);
}

bool SourcePartition::check_limits_and_ids(const SourceBatch& batch, std::size_t row) {
  const SourceBatch::Flags flags = batch.flags[row];
  const std::size_t max_slices = topology_.plan.limits.slices;
  if (flags.has_slice && state_.watermarks.slices().size() >= max_slices &&
      !state_.watermarks.slices().contains(batch.slice(row))) {
    fault_ = fmt::format("the partition already has {} slices (`limits.slices`)", max_slices);
    return false;
  }
  for (TriggerState& trigger : triggers_) {
    trigger.matches = !flags.is_watermark && flags.can_trigger && trigger.maker->matches(batch, row);
    trigger.has_matched |= trigger.matches;
    if (!trigger.matches || !trigger.maker->lacks_id(batch, row)) continue;
    fault_ = fmt::format("no id for `{}`: `{}` is absent or null", trigger.plan.name, trigger.plan.id);
    return false;
  }
  return true;
}

bool SourcePartition::use(std::size_t row, EventTime watermark, Work& work) {
  SourceBatch& batch = work.batch;
  const Frame& frame = batch.records.frames[row];
  if (landing_.doubts_slice(batch, row, state_.watermarks)) batch.flags[row].has_slice = false;
  const SourceBatch::Flags flags = batch.flags[row];
  const EventTime time = batch.times[row];
  const bool is_new = frame.position > settled_before_;
  // A truncation belongs to every slice.
  const EventTime reached =
      flags.op == Op::truncate ? state_.watermarks.leading() : state_.watermarks.of(batch.slice(row));
  if (reached > time) {
    batch.visible[row] = reached;
    late_until_ = std::max(late_until_, reached);
    if (is_new && frame.change != ChangeKind::erase_old_key) report_late(row, work);
    if (is_new && time < state_.promised) {
      promises_.note_broken(frame.position, state_.promised);
      ++work.context.receipt->broken_promises;
    }
  }

  const bool is_row = !is_resent(batch, row, is_new);
  if (is_row) work.rows.push_back(static_cast<std::uint32_t>(row));
  const Placement placement{batch.visible[row],
                            is_new ? state_.greatest : state_.greatest_read,
                            late_until_,
                            reached > time,
                            is_row,
                            is_new};
  if (is_new) {
    state_.greatest = std::max(state_.greatest, time);
    if (flags.has_slice) work.progress.seen.advance(batch.slice(row), time);
  }
  state_.greatest_read = std::max(state_.greatest_read, time);
  if (source_.slice.empty() || flags.has_slice) advance(row, watermark, work);
  return fire_all(row, placement, work);
}

void SourcePartition::note_extent(const Frame& frame, EventTime time, Work& work) {
  if (state_.complete_from == EventTime::max())
    state_.complete_from = time + source_.out_of_order.value_or(Duration{0});
  if (!frame.compacted) return;
  LogExtent& extent = work.progress.extent;
  if (extent.compacted_from == EventTime::max()) {
    // What was removed became visible no earlier than its slice's watermark then, and its slice is not known.
    extent.compacted_from = state_.watermarks.common();
  }
  extent.compacted_until = std::max(extent.compacted_until, time);
}

void SourcePartition::advance(std::size_t row, EventTime watermark, Work& work) {
  if (!work.batch.flags[row].has_slice) return state_.watermarks.advance_all(watermark);
  state_.watermarks.advance(work.batch.slice(row), watermark);
  if (watermark.finite()) work.progress.watermarks.advance(work.batch.slice(row), watermark);
}

void SourcePartition::route(Work& work) {
  const SourceBatch& batch = work.batch;
  const std::shared_ptr<ChunkReceipt>& receipt = work.context.receipt;
  for (const RowMaker& maker : schema_.row_makers()) {
    const std::size_t row_set = maker.row_set();
    const auto is_known = [&](std::uint32_t row) {
      return batch.records.frames[row].position <= row_positions_[row_set];
    };
    const SelectionView rows(std::ranges::partition_point(work.rows, is_known), work.rows.end());
    if (!matched_row_sets_[row_set])
      matched_row_sets_[row_set] =
          std::ranges::any_of(rows, [&](std::uint32_t row) { return maker.is_own(batch, row); });
    work.routed.rows.push_back({row_set, maker.make(batch, rows)});
    for (RowBatch& made : work.routed.rows.back().batches) {
      made.progress = receipt->progress;
      made.horizon = work.context.horizons[topology_.row_sets[row_set].features.front()];
      made.credit = receipt;
    }
  }
  route_triggers(work);
}

void SourcePartition::save(Snapshot& snapshot) {
  landing_.save(snapshot);
  rules_.save(snapshot);
  for (TriggerState& trigger : triggers_) {
    if (trigger.dedup) trigger.dedup->save(snapshot, state_.position < state_.settled);
  }
  if (!std::exchange(unsaved_, false)) return;
  promises_.save(snapshot, state_);
  Bytes block;
  Packer out(block);
  state_.pack(out);
  snapshot.push_back(
      replace_stream(stream::name(stream::partition, partition_, source_.name), std::move(block)));
}

void SourcePartition::restore(const SavedState& saved) {
  landing_.restore(saved);
  if (state_.position < state_.settled) promises_.restore(saved);
  rules_.restore(saved, state_.position == Position{}, state_.gap != LogGap::none);
  for (TriggerState& trigger : triggers_) {
    if (trigger.dedup) trigger.dedup->restore(saved);
  }
}

}  // namespace tidegate
