#pragma once

#include <optional>
#include <string>

#include "base/field_reader.hpp"
#include "base/time_text.hpp"
#include "messages/chunk.hpp"
#include "messages/rows.hpp"

namespace tidegate {

/// What every use of a record needs to know. Its texts last until the next record is read.
struct Record {
  std::string_view json;
  std::string_view slice;  ///< Key text.
  bool has_slice = false;
  bool is_watermark = false;
  bool can_trigger = true;
  bool has_revision = false;     ///< It states one. A delete's `before` does not count: it may hold a filler.
  bool revision_in_row = false;  ///< That is a column, and not a field of its envelope.
  EventTime watermark;           ///< How far it moves its partition's.
  Stamp stamp;                   ///< `visible` is left for the caller.
};

/// Keeps a reason short, whatever a record holds.
std::string excerpt(std::string_view json);

/// Reads the records of one partition by its source's settings.
class RecordReader {
 public:
  RecordReader(const SourcePlan& source, std::size_t partition);

  /// For asking for more fields, and for their values in the last record.
  FieldReader& fields() { return fields_; }

  /// The first step for every frame. Returns false, with a `fault`, if it is no JSON object or its
  /// arrival cannot be read.
  bool open(const Frame& frame, const Bytes& bytes);
  /// The opened record's own arrival, or minus infinity.
  ArrivalTime arrival() const { return arrival_; }

  /// The second step. `now` is when the record arrived. Returns false, with a `fault`, if it cannot be used.
  bool read(const Frame& frame, ArrivalTime now, bool by_arrival, Record& record);

  /// Reads a delete again, as if its slice field held this key text.
  void move_to_slice(std::string_view slice, Record& record);
  /// Appends the key texts of the record's `primary_key`.
  void append_primary_key(Bytes& out) const;

  const std::string& fault() const { return fault_; }

 private:
  /// A field that may be in the record or in its envelope.
  struct Enveloped {
    FieldId in_record = FieldId::none;
    FieldId in_envelope = FieldId::none;
  };
  Enveloped want_enveloped(const std::string& path);
  std::string_view value(Enveloped field) const;

  [[gnu::cold]] bool refuse(std::string reason);
  bool check_key_lengths();
  bool read_time(std::string_view name, std::string_view json, EventTime& time);
  [[gnu::cold]] bool read_odd_time(std::string_view name, std::string_view json, EventTime& time);
  bool read_event_time(const Frame& frame, EventTime& time);
  EventTime watermark_of(const Frame& frame, EventTime time, ArrivalTime arrival) const;
  bool read_slice(Record& record, bool required);
  bool read_change(const Frame& frame, Record& record);
  bool read_revision(const Frame& frame, Record& record);

  const SourcePlan& source_;
  std::uint32_t partition_;
  bool arrives_by_timestamp_;
  TimeReader times_;
  FieldReader fields_{FieldReader::Origin::outside};
  FieldReader envelope_;
  bool has_envelope_ = false;
  Enveloped time_field_, arrival_field_, revision_field_;
  FieldId watermark_field_, slice_field_, op_field_;
  std::vector<FieldId> primary_key_;
  std::vector<std::pair<std::string_view, FieldId>> keys_;
  std::string_view json_;
  ArrivalTime arrival_;
  Bytes slice_;
  Bytes moved_;
  std::string fault_;
};

}  // namespace tidegate
