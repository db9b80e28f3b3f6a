#pragma once

#include <string>
#include <vector>

#include "actors/source/field_meanings.hpp"
#include "base/time_text.hpp"
#include "messages/source_batch.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// Keeps a reason short, whatever a record holds.
std::string excerpt(std::string_view json);

/// Reads what a source's settings say of each record: its time, slice, kind of change and revision. It keeps
/// nothing between records, so any thread may use it.
class RecordReader {
 public:
  /// Both must outlive it.
  RecordReader(const SourcePlan& source, Projection& projection);

  /// A record that cannot be used gets a fault.
  SourceBatch read(RecordBatch records, std::size_t partition) const;

  /// Gives a local time in a repeated hour its later reading, if the earlier one would put it out of order.
  /// `newest` is the greatest time or watermark of its partition so far. Call it before `admits`.
  void settle_repeated_hour(SourceBatch& batch, std::size_t row, EventTime newest,
                            ArrivalTime last_arrival) const {
    if (batch.flags[row].is_in_repeated_hour) choose_readings(batch, row, newest, last_arrival);
  }

  /// Whether the record can be used. Otherwise `fault` says why not. `arrival` is the greatest that its
  /// partition has had up to and with it. Without one, its time is compared with `date`.
  bool admits(const SourceBatch& batch, std::size_t row, ArrivalTime arrival, ArrivalTime date,
              std::string& fault) const {
    const ArrivalTime appended = batch.records.frames[row].appended;
    const ArrivalTime now = arrival.finite() ? arrival : appended.finite() ? appended : date;
    if (!batch.flags[row].is_faulty &&
        (batch.times[row].nanos <= now.nanos || !is_ahead(batch.times[row], now)))
      return true;
    fault = explain(batch, row, now, arrival.finite() || appended.finite());
    return false;
  }

  /// How far a record that is admitted moves its partition's watermark. `arrival` is as for `admits`.
  EventTime watermark_of(const SourceBatch& batch, std::size_t row, ArrivalTime arrival) const {
    const Frame& frame = batch.records.frames[row];
    EventTime time = batch.times[row];
    if (batch.flags[row].states_watermark) return time;
    // A snapshot row has the connector's clock, which is ahead of the changes that follow it.
    if (frame.change == ChangeKind::snapshot_put) return EventTime::min();
    // A tombstone has that clock too.
    if (frame.is_tombstone && source_.format == Format::debezium) return EventTime::min();
    // One fast clock must not make the records of all other producers late.
    const ArrivalTime known_at = arrival.finite() ? arrival : frame.timestamp;
    if (known_at.finite()) time = std::min(time, EventTime{known_at.nanos});
    return time -
           source_.out_of_order.value_or(frame.change == ChangeKind::heartbeat ? Duration{0} : forever);
  }

  /// Makes a delete read as if its slice field held this key text. The row's expressions are then out of
  /// date.
  void move_to_slice(SourceBatch& batch, std::size_t row, std::string_view slice) const;

 private:
  /// A field that may be in the record or in its envelope.
  struct Enveloped {
    FieldId in_record = FieldId::none;
    FieldId in_envelope = FieldId::none;
  };
  class RowReader;

  Enveloped want_enveloped(const std::string& path, Projection& projection) const;
  [[gnu::cold]] void choose_readings(SourceBatch& batch, std::size_t row, EventTime newest,
                                     ArrivalTime last_arrival) const;
  /// Reads a time that needs no special care. Any other, such as one in a repeated hour, gives minus
  /// infinity.
  EventTime read_usual_time(ColumnView column, std::size_t row, const Bytes& bytes) const;
  bool is_ahead(EventTime time, ArrivalTime now) const {
    return time.nanos > (now + source_.max_ahead).nanos;
  }
  [[gnu::cold]] std::string explain(const SourceBatch& batch, std::size_t row, ArrivalTime now,
                                    bool by_arrival) const;

  const SourcePlan& source_;
  const Projection& projection_;
  bool arrives_by_timestamp_;
  TimeReader times_;
  Enveloped time_field_, arrival_field_, revision_field_;
  FieldId watermark_field_, slice_field_, sent_slice_field_, op_field_, deleted_field_;
  std::vector<FieldId> primary_key_;
  std::vector<std::pair<std::string_view, FieldId>> keys_;
};

}  // namespace tidegate
