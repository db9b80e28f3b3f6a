#include "actors/source/source_partition.hpp"

#include <fmt/core.h>

#include "storage/history/unchanged.hpp"

namespace tidegate {

SourcePartition::SourcePartition(const Topology& topology, std::size_t source, std::size_t partition,
                                 PartitionState state, std::vector<Position> feature_positions)
    : topology_(topology),
      source_(topology.plan.sources[source]),
      partition_(partition),
      state_(std::move(state)),
      feature_positions_(std::move(feature_positions)),
      reader_(source_, partition),
      rules_(source_, partition, reader_, topology.options.durable),
      line_start_(
          fmt::format(R"({{"source":{},"partition":{},"position":)", json_string(source_.name), partition)),
      settled_before_(state_.settled),
      late_until_(state_.reached().leading()),
      is_resumed_(state_.settled != Position{}) {
  const Plan& plan = topology.plan;
  for (std::size_t feature = 0; feature < plan.features.size(); ++feature) {
    if (plan.features[feature].source == source) features_.emplace_back(topology, feature, reader_.fields());
  }
  for (std::size_t trigger = 0; trigger < plan.triggers.size(); ++trigger) {
    if (plan.triggers[trigger].source != source) continue;
    triggers_.push_back({trigger, TriggerMaker(topology, trigger, reader_.fields())});
    TriggerState& trigger_state = triggers_.back();
    if (plan.triggers[trigger].dedup)
      trigger_state.dedup = std::make_unique<TriggerDedup>(topology, trigger, partition, state_);
    const auto released = state_.released.find(plan.triggers[trigger].name);
    if (released != state_.released.end()) trigger_state.released = &released->second;
  }
}

RoutedChunk SourcePartition::process(const ChunkDelivery& delivery) {
  Work work{delivery, {}, {.partition = partition_, .reader = delivery.reader}};
  const std::vector<Frame>& frames = delivery.chunk.frames;
  for (RowMaker& feature : features_) feature.start_chunk(frames.size());
  for (const Frame& frame : frames) {
    if (stopped_) break;
    if (frame.position > settled_before_) finish_rebuild();
    stopped_ = !accept(frame, work) && topology_.options.strict && frame.position > settled_before_;
    state_.position = frame.position;
    unsaved_ = true;
  }
  if (state_.position >= settled_before_) finish_rebuild();
  // What was not read must not be taken for complete.
  if (stopped_) work.progress.reader = {};
  state_.settled = std::max(state_.settled, state_.position);
  finish(work);
  return std::move(work.routed);
}

/// Today's settings may give lower watermarks than the ones that answers already rest on.
void SourcePartition::finish_rebuild() {
  if (state_.settled_watermarks.leading() == EventTime::min()) return;
  state_.watermarks.advance(std::exchange(state_.settled_watermarks, {}));
  unannounced_ = true;
}

bool SourcePartition::accept(const Frame& frame, Work& work) {
  const bool opened = reader_.open(frame, work.delivery.chunk.bytes);
  state_.last_arrival = std::max(state_.last_arrival, reader_.arrival());
  const bool by_arrival = state_.last_arrival.finite();
  Record record;
  if (!opened ||
      !reader_.read(frame, by_arrival ? state_.last_arrival : work.delivery.date, by_arrival, record)) {
    return reject(frame, reader_.fault(), work);
  }
  if (const std::string fault = check_limits_and_ids(record); !fault.empty())
    return reject(frame, fault, work);
  const LogRules::Verdict verdict =
      record.is_watermark ? LogRules::Verdict::use : rules_.apply(frame, state_.watermarks.leading(), record);
  if (verdict == LogRules::Verdict::reject) return reject(frame, rules_.fault(), work);

  RecordCounts& counts = work.delivery.receipt->counts;
  const std::uint64_t count =
      frame.position > settled_before_ && frame.change != ChangeKind::erase_old_key ? 1 : 0;
  state_.has_used_records = true;
  counts.used += count;
  if (verdict == LogRules::Verdict::drop) {
    counts.resent += count;
    return true;
  }
  if (frame.compacted || state_.complete_from == EventTime::max()) note_extent(frame, record, work);
  if (!record.is_watermark) return use(frame, record, work);
  advance(record, work);
  return true;
}

std::string SourcePartition::check_limits_and_ids(const Record& record) {
  const std::size_t max_slices = topology_.plan.limits.slices;
  if (record.has_slice && state_.watermarks.slices().size() >= max_slices &&
      !state_.watermarks.slices().contains(record.slice)) {
    return fmt::format("the partition already has {} slices (`limits.slices`)", max_slices);
  }
  for (TriggerState& trigger_state : triggers_) {
    trigger_state.matches =
        !record.is_watermark && record.can_trigger && trigger_state.maker.matches(reader_.fields());
    if (trigger_state.matches && trigger_state.maker.lacks_id(reader_.fields())) {
      const TriggerPlan& trigger = topology_.plan.triggers[trigger_state.trigger];
      return fmt::format("no id for `{}`: `{}` is absent or null", trigger.name, trigger.id);
    }
  }
  return {};
}

bool SourcePartition::use(const Frame& frame, Record& record, Work& work) {
  const bool is_new = frame.position > settled_before_;
  Stamp& stamp = record.stamp;
  // A truncation belongs to every slice.
  const bool of_all_slices = stamp.op == Op::truncate;
  stamp.visible =
      std::max(stamp.time, of_all_slices ? state_.watermarks.leading() : state_.watermarks.of(record.slice));
  if (stamp.visible > stamp.time) {
    late_until_ = std::max(late_until_, stamp.visible);
    if (is_new && frame.change != ChangeKind::erase_old_key) report_late(record, work);
  }
  const bool is_row = !is_resent(record, is_new);
  for (RowMaker& feature : features_) {
    if (!is_row || frame.position <= feature_positions_[feature.feature()]) continue;
    feature.add(record, reader_.fields());
    if (!feature.flaw().empty()) flaw_ = std::exchange(feature.flaw(), {});
  }
  if (is_new) {
    for (TriggerState& trigger_state : triggers_) {
      if (trigger_state.matches) add_trigger(trigger_state, record, work);
    }
    state_.greatest = std::max(state_.greatest, stamp.time);
    if (record.has_slice) work.progress.seen.advance(record.slice, stamp.time);
  }
  state_.greatest_read = std::max(state_.greatest_read, stamp.time);
  if (source_.slice.empty() || record.has_slice) advance(record, work);
  if (flaw_.empty()) return true;
  const std::string flaw = std::exchange(flaw_, {});
  return !is_new || reject(frame, "it is used, but " + flaw, work, /*is_used=*/true);
}

bool SourcePartition::is_resent(const Record& record, bool is_new) {
  bool resent = false;
  for (TriggerState& trigger_state : triggers_) {
    if (!trigger_state.matches || !trigger_state.dedup) continue;
    trigger_state.repeat =
        trigger_state.dedup->add(trigger_state.maker.id(reader_.fields(), partition_, record.stamp.position),
                                 record.stamp.time, is_new ? state_.greatest : state_.greatest_read, is_new);
    resent |= trigger_state.repeat == DedupMemory::Repeat::same_time;
  }
  return resent && source_.changelog == Changelog::append;
}

void SourcePartition::note_extent(const Frame& frame, const Record& record, Work& work) {
  const EventTime time = record.stamp.time;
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

void SourcePartition::advance(const Record& record, Work& work) {
  if (!record.has_slice) return state_.watermarks.advance_all(record.watermark);
  state_.watermarks.advance(record.slice, record.watermark);
  if (record.watermark.finite()) work.progress.watermarks.advance(record.slice, record.watermark);
}

bool SourcePartition::reject(const Frame& frame, const std::string& reason, Work& work, bool is_used) {
  if (frame.change == ChangeKind::erase_old_key) return false;
  if (frame.position <= settled_before_) {
    if (work.routed.left_out++ == 0) work.routed.first_left_out = {frame.position, reason};
    return false;
  }
  ChunkReceipt& receipt = *work.delivery.receipt;
  ++receipt.counts.rejected;
  if (receipt.first_rejects.size() < ChunkReceipt::max_rejects)
    receipt.first_rejects.push_back({frame.position, reason});
  if (frame.position <= state_.rejects_through) return false;
  Bytes& out = work.routed.rejects;
  out.append(line_start_);
  append_integer(out, frame.position.value);
  if (is_used) out.append(R"(,"used":true)");
  out.append(R"(,"reason":)");
  append_json_string(out, reason);
  out.append(R"(,"raw":)");
  append_json_string(out, work.delivery.chunk.bytes[frame.envelope.size != 0 ? frame.envelope : frame.text]);
  out.append("}\n");
  return false;
}

void SourcePartition::report_late(const Record& record, Work& work) {
  RecordCounts& counts = work.delivery.receipt->counts;
  ++counts.late;
  const EventTime greatest = record.has_slice ? std::max(state_.greatest_by_slice.of(record.slice),
                                                         work.progress.seen.of(record.slice))
                                              : state_.greatest;
  counts.greatest_disorder = std::max(counts.greatest_disorder, greatest - record.stamp.time);
  if (record.stamp.position <= state_.late_through || topology_.plan.outputs.late.empty()) return;
  Bytes& out = work.routed.late;
  out.append(line_start_);
  append_integer(out, record.stamp.position.value);
  out.append(R"(,"time":")");
  out.commit(write_time(out.room(max_time_length), record.stamp.time));
  out.append(R"(","watermark":")");
  out.commit(write_time(out.room(max_time_length), record.stamp.visible));
  out.append(R"(","event":)");
  out.append(record.json);
  out.append("}\n");
}

void SourcePartition::add_trigger(TriggerState& trigger_state, const Record& record, Work& work) {
  const Stamp& stamp = record.stamp;
  const FieldReader& fields = reader_.fields();
  const GateOptions& options = topology_.options;
  if (stamp.time < options.from || stamp.time >= options.to) return;
  if (trigger_state.repeat != DedupMemory::Repeat::none) {
    ++work.delivery.receipt->counts.duplicates;
    counters_.duplicates.add(trigger_state.trigger, 1);
    return;
  }
  if (trigger_state.released != nullptr &&
      std::binary_search(trigger_state.released->begin(), trigger_state.released->end(), stamp.position)) {
    return;
  }

  const TriggerPlan& plan = topology_.plan.triggers[trigger_state.trigger];
  const std::string_view id = trigger_state.maker.id(fields, partition_, stamp.position);
  const std::string_view key = trigger_state.maker.key(fields, id);
  if (trigger_state.batches.empty()) trigger_state.batches.resize(options.shards);
  // In a cluster, a trigger is held by the task that read it.
  TriggerBatch& batch =
      trigger_state
          .batches[options.task ? *options.task : shard_of(trigger_state.maker.key_hash(), options.shards)];
  if (batch.triggers.empty()) {
    const std::size_t share = work.delivery.chunk.frames.size() * 9 / 8 / options.shards;
    reserve_share(batch.triggers, batch.bytes, share, record.json.size());
    batch.lookups.reserve(share * plan.needs.size());
  }
  // An event never shows Debezium's placeholder.
  const bool unfilled = source_.format == Format::debezium && holds_placeholder(record.json);
  const std::string filled = unfilled ? fill_unchanged(record.json, "", false) : std::string();
  const Trigger trigger{.time = stamp.time,
                        .position = stamp.position,
                        .expired = stamp.time < state_.greatest - plan.expire_after};
  if (const std::string* name = trigger_state.maker.append(trigger, id, key, unfilled ? filled : record.json,
                                                           fields, batch, late_until_)) {
    flaw_ = KeyShape::describe(*name);
  }
}

/// What an earlier run has read may have matched, so only a run that reads it all can tell of no match.
void SourcePartition::note_matched_filters(RecordCounts& counts) const {
  for (const RowMaker& feature : features_) {
    if (is_resumed_ || feature.where().has_matched()) counts.matched_filters.insert(feature.feature());
  }
  for (const TriggerState& trigger_state : triggers_) {
    if (is_resumed_ || trigger_state.maker.where().has_matched())
      counts.matched_filters.insert(topology_.plan.features.size() + trigger_state.trigger);
  }
}

void SourcePartition::finish(Work& work) {
  ChunkReceipt& receipt = *work.delivery.receipt;
  work.progress.position = state_.position;
  work.progress.watermarks.advance_all(state_.watermarks.common());
  state_.greatest_by_slice.advance(work.progress.seen);
  if (unannounced_ || source_.slice.empty()) work.progress.seen = state_.seen(source_.slice.empty());
  if (std::exchange(unannounced_, false)) work.progress.watermarks = state_.watermarks;
  LogExtent& extent = work.progress.extent;
  extent.gap = state_.gap;
  extent.complete_from = state_.complete_from;
  extent.greatest = std::max(state_.greatest, state_.watermarks.leading());
  if (work.progress.reader.ended) note_matched_filters(receipt.counts);
  receipt.progress = std::make_shared<const Progress>(std::move(work.progress));
  receipt.greatest = state_.greatest;
  receipt.has_used_records = state_.has_used_records;

  for (RowMaker& feature : features_) {
    work.routed.rows.push_back({feature.feature(), feature.finish_chunk()});
    for (RowBatch& batch : work.routed.rows.back().batches) {
      batch.progress = receipt.progress;
      batch.horizon = work.delivery.horizons[feature.feature()];
      batch.credit = work.delivery.receipt;
    }
  }
  for (TriggerState& trigger_state : triggers_) {
    for (std::size_t shard = 0; shard < trigger_state.batches.size(); ++shard) {
      TriggerBatch& batch = trigger_state.batches[shard];
      if (batch.triggers.empty()) continue;
      batch.trigger = trigger_state.trigger;
      batch.partition = partition_;
      batch.read_at = work.delivery.read_at;
      batch.credit = work.delivery.receipt;
      work.routed.triggers.push_back({shard, std::exchange(batch, {})});
    }
  }
}

void SourcePartition::save(Snapshot& snapshot) {
  rules_.save(snapshot);
  for (TriggerState& trigger_state : triggers_) {
    if (trigger_state.dedup) trigger_state.dedup->save(snapshot, state_.position < state_.settled);
  }
  if (!std::exchange(unsaved_, false)) return;
  Bytes block;
  Packer out(block);
  state_.pack(out);
  snapshot.push_back(
      replace_stream(stream::name(stream::partition, partition_, source_.name), std::move(block)));
}

void SourcePartition::restore(const SavedState& saved) {
  rules_.restore(saved, state_.position == Position{}, state_.gap != LogGap::none);
  for (TriggerState& trigger_state : triggers_) {
    if (trigger_state.dedup) trigger_state.dedup->restore(saved);
  }
}

}  // namespace tidegate
