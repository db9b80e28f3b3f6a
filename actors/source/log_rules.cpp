#include "actors/source/log_rules.hpp"

#include <fmt/core.h>

#include <utility>

namespace tidegate {

LogRules::LogRules(const SourceSchema& schema, std::size_t partition, bool durable)
    : schema_(schema), source_(schema.plan()) {
  const bool tracks_keys = !schema.is_only_landed();
  if (source_.format == Format::debezium && tracks_keys) {
    order_ = std::make_unique<LogOrder>(stream::name(stream::log_order, partition, source_.name), durable);
  } else if (source_.dedup) {
    ids_ = std::make_unique<DedupMemory>(stream::name(stream::source_dedup, partition, source_.name),
                                         Duration{0}, durable);
  }
  if (!order_ && tracks_keys && !source_.revision.empty())
    ties_ =
        std::make_unique<RevisionTies>(stream::name(stream::revision_ties, partition, source_.name), durable);
}

void LogRules::rank_revision(SourceBatch& batch, std::size_t row, EventTime watermark) {
  const std::string_view text = batch.text(batch.revision_texts[row]);
  if (text.empty()) return;
  const std::string_view key = batch.text(key_column(batch, schema_.versioned_key()).texts[row]);
  batch.revisions[row] = ties_->rank(key, batch.times[row], text, batch.revisions[row], watermark);
}

bool LogRules::is_resent(const SourceBatch& batch, std::size_t row, EventTime watermark) {
  const KeyColumn& ids = key_column(batch, schema_.record_key());
  const EventTime oldest = watermark - source_.dedup->within;
  if (ids.flags[row].is_null || batch.times[row] < oldest) return false;
  return ids_->add(batch.text(ids.texts[row]), batch.times[row], oldest) == DedupMemory::Repeat::same_time;
}

LogRules::Verdict LogRules::place_change(SourceBatch& batch, std::size_t row, EventTime watermark) {
  const Frame& frame = batch.records.frames[row];
  // Moving a delete to its slice makes the key anew if the slice is a part of it, so it is the old one that
  // counts.
  const Span key = key_column(batch, schema_.record_key()).texts[row];
  if (frame.is_tombstone) {
    const LogOrder::Presence presence = order_->presence_of(batch.text(key), watermark);
    // After its delete, it does not even stand for what compaction has removed.
    if (presence == LogOrder::Presence::deleted) batch.records.frames[row].compacted = false;
    const bool lacks_slice = !source_.slice.empty() && !batch.flags[row].has_slice;
    if (presence == LogOrder::Presence::deleted || (presence == LogOrder::Presence::unknown && lacks_slice))
      return Verdict::drop;
  }
  if (frame.change == ChangeKind::erase && !source_.slice.empty()) {
    const auto named = batch.flags[row].has_slice ? std::optional(batch.slice(row)) : std::nullopt;
    if (const auto slice = order_->slice_of_delete(batch.text(key), named)) {
      schema_.reader().move_to_slice(batch, row, *slice);
      schema_.expressions().evaluate_again(batch, row);
    }
  }
  LogOrder::Revision revision =
      batch.flags[row].revision_in_row ? LogOrder::Revision::of_row : LogOrder::Revision::of_log;
  if (!batch.flags[row].has_revision) revision = LogOrder::Revision::absent;
  if (revision == LogOrder::Revision::of_log && frame.change == ChangeKind::snapshot_put)
    revision = LogOrder::Revision::of_snapshot;
  Stamp stamp = batch.stamp(row);
  const LogOrder::Verdict verdict = order_->place(
      batch.text(key), batch.slice(row), revision, watermark, stamp,
      batch.revision_texts.empty() ? std::string_view() : batch.text(batch.revision_texts[row]));
  batch.visible[row] = stamp.time;
  if (std::exchange(batch.times[row], stamp.time) != stamp.time) schema_.follow_time(batch, row);
  batch.revisions[row] = stamp.revision;
  if (verdict == LogOrder::Verdict::redelivered) return Verdict::drop;
  if (verdict == LogOrder::Verdict::revision_fell) {
    fault_ = fmt::format(
        "the revision `{}` is below its row's greatest, yet the change is too new to be a redelivery; name a "
        "`revision` that never starts again, or none",
        source_.revision);
    return Verdict::reject;
  }
  if (frame.change != ChangeKind::erase || source_.slice.empty() || !batch.slice(row).empty())
    return Verdict::use;
  fault_ = fmt::format(
      "no slice: the delete has no `{}` in `before`, and its partition holds no such row; set REPLICA "
      "IDENTITY FULL on the table",
      source_.slice);
  return Verdict::reject;
}

bool LogRules::has_seen(const SourceBatch& batch, std::size_t row) const {
  return ids_ && ids_->has(batch.text(key_column(batch, schema_.record_key()).texts[row]), batch.times[row]);
}

void LogRules::erase(const ErasedValues& erased) {
  if (ids_ && source_.dedup && erased.concerns({source_.dedup->id})) ids_->erase(erased);
  if (order_ && erased.concerns(source_.primary_key)) order_->erase(erased, source_.primary_key);
  if (ties_) ties_->erase(erased);
}

void LogRules::save(Snapshot& snapshot) {
  if (ids_) ids_->save(snapshot);
  if (order_) order_->save(snapshot);
  if (ties_) ties_->save(snapshot);
}

void LogRules::restore(const SavedState& saved, bool is_rewound, bool has_gap) {
  if (ids_ && is_rewound) ids_->start_anew();
  if (ids_ && !is_rewound) ids_->restore(saved);
  if (ties_ && is_rewound) ties_->start_anew();
  if (ties_ && !is_rewound) ties_->restore(saved);
  if (order_ && (!is_rewound || has_gap)) order_->restore(saved);
  if (order_ && is_rewound) order_->keep_only_slices();
}

}  // namespace tidegate
