#pragma once

#include <map>
#include <string>
#include <vector>

#include "messages/delivery.hpp"
#include "messages/record_batch.hpp"
#include "messages/rows.hpp"

namespace tidegate {

/// A key of each record of a batch.
struct KeyColumn {
  struct Flags {
    bool is_null : 1 = false;    ///< A part is null. The text then has the parts before that one.
    bool is_nested : 1 = false;  ///< A part is an object or a list.
  };

  Buffer<Span> texts;
  Buffer<std::uint64_t> hashes;
  Buffer<Flags> flags;
};

/// Records with all that follows from each one alone: its time and kind, and the keys, filters and cells that
/// the pipeline computes from it. What depends on the records before it is for the watermark source to add.
struct SourceBatch {
  struct Flags {
    Op op : 3 = Op::put;
    bool is_watermark : 1 = false;
    bool states_watermark : 1 = false;  ///< It has a `$watermark`, and is not just a heartbeat.
    bool has_slice : 1 = false;
    bool can_trigger : 1 = true;
    /// It states a revision. A delete's `before` does not count, since that may hold a filler.
    bool has_revision : 1 = false;
    bool revision_in_row : 1 = false;  ///< That revision is a column, and not a field of the envelope.
    bool is_faulty : 1 = false;        ///< It has an entry in `faults`.
    bool may_be_flawed : 1 = false;    ///< It has a key or a number that cannot be used.
    /// It is an appended record of which only its time can matter to its partition's rules.
    bool is_ordinary : 1 = false;
    bool is_in_repeated_hour : 1 = false;  ///< It has an entry in `later_readings`.
  };
  /// The second readings of local times in an hour that the clocks repeat. Minus infinity for any other time.
  struct LaterReadings {
    EventTime time;
    EventTime arrival;
  };
  /// Why a record cannot be used.
  struct Fault {
    std::string reason;
    bool has_time = false;  ///< Its time was read, so a time that is too far ahead is reported instead.
  };

  std::size_t size() const { return records.size(); }
  std::string_view text(Span span) const { return records.bytes[span]; }
  /// Key text.
  std::string_view slice(std::size_t row) const {
    return flags[row].has_slice ? text(slices[row]) : std::string_view();
  }
  /// Minus infinity if the record does not say when it arrived.
  ArrivalTime arrival(std::size_t row) const { return arrivals.empty() ? ArrivalTime() : arrivals[row]; }
  Stamp stamp(std::size_t row) const {
    return {
        .time = times[row],
        .visible = visible[row],
        .position = records.frames[row].position,
        .digest = records.digests.empty() || flags[row].op == Op::truncate ? 0 : records.digests[row] | 1U,
        .partition = partition,
        .revision = revisions.empty() ? Number{} : revisions[row],
        .op = flags[row].op};
  }

  RecordBatch records;  ///< Its bytes also hold the texts of the columns below.
  std::uint32_t partition = 0;
  Buffer<Flags> flags;
  Buffer<Position> positions;
  Buffer<EventTime> times;
  Buffer<EventTime> visible;            ///< The record's time, until the watermark source finds it late.
  Buffer<ArrivalTime> arrivals;         ///< Empty unless the source has `arrival`.
  Buffer<Number> revisions;             ///< Empty unless it has `revision`.
  Buffer<Span> revision_texts;          ///< Likewise. The text is empty for a time or a fraction.
  Buffer<Span> slices;                  ///< Empty unless it has `slice`.
  std::map<std::size_t, Fault> faults;  ///< By row.
  std::map<std::size_t, LaterReadings> later_readings;  ///< By row.

  // These are numbered by the source's Expressions.
  std::vector<KeyColumn> keys;
  std::vector<Buffer<bool>> filters;
  std::vector<Column> cells;
};

/// Records on their way to their watermark source, which takes them in the order of their receipts. Nothing
/// here needs a reader, so any actor can be the origin of a source.
struct RecordDelivery {
  SourceBatch batch;
  DeliveryContext context;
};

}  // namespace tidegate
