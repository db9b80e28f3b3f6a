#include "actors/source/log_rules.hpp"

#include <fmt/core.h>

#include "actors/source/selectors.hpp"

namespace tidegate {

LogRules::LogRules(const SourcePlan& source, std::size_t partition, RecordReader& reader, bool durable)
    : source_(source), reader_(reader) {
  if (source.format == Format::debezium) {
    order_ = std::make_unique<LogOrder>(stream::name(stream::log_order, partition, source.name), durable);
  } else if (source.dedup) {
    id_ = reader.fields().want(source.dedup->id);
    ids_ = std::make_unique<DedupMemory>(stream::name(stream::source_dedup, partition, source.name),
                                         Duration{0}, durable);
  }
}

bool LogRules::is_resent(EventTime watermark, const Record& record) {
  const FieldReader& fields = reader_.fields();
  const EventTime oldest = watermark - source_.dedup.value_or(SourceDedup{}).within;
  if (fields[id_].empty() || record.stamp.time < oldest) return false;
  return ids_->add(key_text_of(fields, id_, key_), record.stamp.time, oldest) ==
         DedupMemory::Repeat::same_time;
}

LogRules::Verdict LogRules::place_change(const Frame& frame, EventTime watermark, Record& record) {
  key_.clear();
  reader_.append_primary_key(key_);
  if (frame.change == ChangeKind::erase && !source_.slice.empty()) {
    const auto named = record.has_slice ? std::optional(record.slice) : std::nullopt;
    if (const auto slice = order_->slice_of_delete(key_.view(), named)) reader_.move_to_slice(*slice, record);
  }
  LogOrder::Revision revision =
      record.revision_in_row ? LogOrder::Revision::of_row : LogOrder::Revision::of_log;
  if (!record.has_revision) revision = LogOrder::Revision::absent;
  const LogOrder::Verdict verdict =
      order_->place(key_.view(), record.slice, revision, watermark, record.stamp);
  if (verdict == LogOrder::Verdict::redelivered) return Verdict::drop;
  if (verdict == LogOrder::Verdict::revision_fell) {
    fault_ = fmt::format(
        "the revision `{}` is below its row's greatest, yet the change is too new to be a redelivery; name a "
        "`revision` that never starts again, or none",
        source_.revision);
    return Verdict::reject;
  }
  if (frame.change != ChangeKind::erase || source_.slice.empty() || !record.slice.empty())
    return Verdict::use;
  fault_ = fmt::format(
      "no slice: the delete has no `{}` in `before`, and its partition holds no such row; set REPLICA "
      "IDENTITY "
      "FULL on the table",
      source_.slice);
  return Verdict::reject;
}

void LogRules::save(Snapshot& snapshot) {
  if (ids_) ids_->save(snapshot);
  if (order_) order_->save(snapshot);
}

void LogRules::restore(const SavedState& saved, bool is_rewound, bool has_gap) {
  if (ids_ && is_rewound) ids_->start_anew();
  if (ids_ && !is_rewound) ids_->restore(saved);
  if (order_ && (!is_rewound || has_gap)) order_->restore(saved);
  if (order_ && is_rewound) order_->keep_only_slices();
}

}  // namespace tidegate
