#include "actors/source/record_reader.hpp"

#include <fmt/core.h>

#include "actors/source/selectors.hpp"
#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "storage/aggregate/decimal.hpp"

namespace tidegate {

std::string excerpt(std::string_view json) {
  constexpr std::size_t longest = 60;
  return json.size() <= longest ? std::string(json) : std::string(json.substr(0, longest)) + "...";
}

RecordReader::RecordReader(const SourcePlan& source, std::size_t partition)
    : source_(source),
      partition_(static_cast<std::uint32_t>(partition)),
      arrives_by_timestamp_(source.arrival == "$kafka_timestamp"),
      times_(source.time_rules),
      time_field_(want_enveloped(source.time)),
      arrival_field_(want_enveloped(source.arrival)),
      revision_field_(want_enveloped(source.revision)),
      watermark_field_(fields_.want("$watermark")),
      slice_field_(fields_.want(source.slice)),
      op_field_(source.changelog == Changelog::append ? FieldId::none : fields_.want(source.op)),
      primary_key_(fields_.want_all(source.primary_key)) {
  for (const NamedField& field : source.fields) {
    if (field.use == NamedField::Use::key) keys_.emplace_back(field.name, fields_.want(field.name));
  }
  if (source.changelog == Changelog::retract) fields_.want_digest({source.time, source.op, source.arrival});
}

RecordReader::Enveloped RecordReader::want_enveloped(const std::string& path) {
  return {fields_.want(path), envelope_.want(path)};
}

std::string_view RecordReader::value(Enveloped field) const {
  const std::string_view own = fields_[field.in_record];
  return own.empty() && has_envelope_ ? envelope_[field.in_envelope] : own;
}

bool RecordReader::refuse(std::string reason) {
  fault_ = std::move(reason);
  return false;
}

bool RecordReader::open(const Frame& frame, const Bytes& bytes) {
  arrival_ = arrives_by_timestamp_ ? frame.appended : ArrivalTime::min();
  if (frame.reject_reason.size != 0) return refuse(std::string(bytes[frame.reject_reason]));
  json_ = bytes[frame.text];
  if (const char* fault = fields_.read(json_)) return refuse(fault);
  if (json_.size() > Limits::key_bytes && !check_key_lengths()) return false;
  has_envelope_ = frame.envelope.size != 0;
  if (const char* fault = has_envelope_ ? envelope_.read(bytes[frame.envelope]) : nullptr)
    return refuse(fault);

  if (arrives_by_timestamp_) return true;
  const std::string_view arrival = value(arrival_field_);
  EventTime time;
  if (!arrival.empty() && !read_time(source_.arrival, arrival, time)) return false;
  arrival_ = {time.nanos};
  return true;
}

bool RecordReader::check_key_lengths() {
  for (const auto& [name, field] : keys_) {
    if (fields_[field].size() > Limits::key_bytes)
      return refuse(fmt::format("the key `{}` is longer than {} bytes", name, Limits::key_bytes));
  }
  return true;
}

bool RecordReader::read_time(std::string_view name, std::string_view json, EventTime& time) {
  const std::optional<EventTime> read = json.empty() ? std::nullopt : times_.read(scalar_text(json));
  if (!read) return read_odd_time(name, json, time);
  time = *read;
  return true;
}

bool RecordReader::read_odd_time(std::string_view name, std::string_view json, EventTime& time) {
  if (json.empty()) return refuse(fmt::format("no time: `{}` is absent or null", name));
  std::string_view text = scalar_text(json);
  std::optional<EventTime> read;
  std::string unescaped;
  if (text.find('\\') != std::string_view::npos) {
    unescaped = unquote(json);
    text = unescaped;
    read = times_.read(text);
  }
  if (!read) {
    return refuse(fmt::format("no valid time in `{}`: {}", name,
                              text.empty() ? excerpt(json) + " is not a time" : times_.explain(text)));
  }
  time = *read;
  return true;
}

bool RecordReader::read_event_time(const Frame& frame, EventTime& time) {
  if (const std::string_view watermark = fields_[watermark_field_]; !watermark.empty())
    return read_time("$watermark", watermark, time);
  const bool has_no_row = frame.change == ChangeKind::heartbeat || frame.change == ChangeKind::truncate;
  // A delete's `before` has the time of the row's last update, or a filler.
  const bool by_commit = source_.time.empty() || (has_no_row && value(time_field_).empty()) ||
                         (frame.change == ChangeKind::erase && frame.time.finite());
  if (!by_commit) return read_time(source_.time, value(time_field_), time);
  time = frame.time;
  return time.finite() ||
         refuse("no time: the record has no commit time or timestamp, so name a `time` field");
}

EventTime RecordReader::watermark_of(const Frame& frame, EventTime time, ArrivalTime arrival) const {
  if (!fields_[watermark_field_].empty()) return time;
  // A snapshot row has the connector's clock, which is ahead of the changes that follow it.
  if (frame.change == ChangeKind::snapshot_put) return EventTime::min();
  // One fast clock must not make the records of all other producers late.
  const ArrivalTime known_at = arrival.finite() ? arrival : frame.timestamp;
  if (known_at.finite()) time = std::min(time, EventTime{known_at.nanos});
  return time - source_.out_of_order.value_or(frame.change == ChangeKind::heartbeat ? Duration{0} : forever);
}

bool RecordReader::read(const Frame& frame, ArrivalTime now, bool by_arrival, Record& record) {
  record = {.json = json_, .stamp = {.position = frame.position, .partition = partition_}};
  Stamp& stamp = record.stamp;
  record.is_watermark = !fields_[watermark_field_].empty() || frame.change == ChangeKind::heartbeat;
  if (!read_event_time(frame, stamp.time)) return false;
  record.watermark = watermark_of(frame, stamp.time, by_arrival ? now : ArrivalTime::min());
  const bool by_broker = !by_arrival && frame.appended.finite();
  if (by_broker) now = frame.appended;
  if (stamp.time.nanos > (now + source_.max_ahead).nanos) {
    return refuse(fmt::format("its time, {}, is more than `max_ahead` ({}) ahead of {}",
                              format_time(stamp.time), format_duration(source_.max_ahead),
                              by_arrival || by_broker ? "its arrival" : "the clock"));
  }
  if (record.is_watermark) stamp.time = record.watermark;
  // The slice of a delete can be found by its key.
  const bool needs_slice =
      !record.is_watermark && frame.change != ChangeKind::truncate && frame.change != ChangeKind::erase;
  if (!source_.slice.empty() && !read_slice(record, needs_slice)) return false;
  if (record.is_watermark) return true;
  if (source_.changelog != Changelog::append && !read_change(frame, record)) return false;
  return source_.revision.empty() || read_revision(frame, record);
}

void RecordReader::move_to_slice(std::string_view slice, Record& record) {
  // Of two members with one name, a FieldReader gives the later.
  moved_.clear();
  moved_.append(json_.substr(0, json_.rfind('}')));
  moved_.append(fmt::format(R"(,{}:"{}"}})", json_string(source_.slice), slice));
  record.json = json_ = moved_.view();
  if (fields_.read(json_) != nullptr) throw Failure("the state is damaged: a row's slice is not text");
  read_slice(record, true);
}

void RecordReader::append_primary_key(Bytes& out) const {
  append_key(out, fields_, primary_key_);
}

bool RecordReader::read_slice(Record& record, bool required) {
  const std::string_view json = fields_[slice_field_];
  if (json.empty())
    return !required || refuse(fmt::format("no slice: `{}` is absent or null", source_.slice));
  slice_.clear();
  append_key_text(slice_, json);
  record.slice = slice_.view();
  record.has_slice = true;
  if (source_.slices.empty()) return true;
  const auto listed = source_.slices.find(std::string(record.slice));
  if (listed == source_.slices.end() ||
      std::find(listed->second.begin(), listed->second.end(), partition_) != listed->second.end()) {
    return true;
  }
  return refuse(
      fmt::format("`slices` does not list partition {} for the slice {}", partition_, excerpt(json)));
}

bool RecordReader::read_change(const Frame& frame, Record& record) {
  Stamp& stamp = record.stamp;
  if (frame.change == ChangeKind::unstated) {
    const std::string_view op = fields_[op_field_];
    if (op == R"("-U")") {
      stamp.op = Op::retract;
    } else if (op == R"("-D")") {
      stamp.op = Op::erase;
    } else if (!op.empty() && op != R"("+I")" && op != R"("+U")") {
      return refuse(fmt::format("`{}` is {}, which is none of +I, -U, +U and -D", source_.op, excerpt(op)));
    }
  } else if (frame.change == ChangeKind::truncate) {
    stamp.op = Op::truncate;
  } else if (frame.change == ChangeKind::erase || frame.change == ChangeKind::erase_old_key) {
    stamp.op = Op::erase;
  }
  record.can_trigger = stamp.op == Op::put && frame.change != ChangeKind::snapshot_put;
  if (stamp.op == Op::truncate) return true;
  // Zero means that a row has no digest.
  if (source_.changelog == Changelog::retract) stamp.digest = fields_.digest() | 1U;
  for (std::size_t part = 0; part < primary_key_.size(); ++part) {
    if (!fields_[primary_key_[part]].empty()) continue;
    return refuse(fmt::format("no primary key: `{}` is absent or null", source_.primary_key[part]));
  }
  return true;
}

bool RecordReader::read_revision(const Frame& frame, Record& record) {
  const std::string_view json = value(revision_field_);
  record.revision_in_row = !fields_[revision_field_.in_record].empty();
  const bool deletes = frame.change == ChangeKind::truncate || frame.change == ChangeKind::erase;
  if (deletes && (json.empty() || record.revision_in_row)) {
    record.stamp.revision = {std::numeric_limits<double>::max()};
    return true;
  }
  if (json.empty()) {
    return frame.change == ChangeKind::snapshot_put ||
           refuse(fmt::format("no revision: `{}` is absent or null", source_.revision));
  }
  const std::string_view digits = decimal_text(json);
  const auto revision = digits.empty() ? std::nullopt : Number::parse(digits);
  if (!revision)
    return refuse(fmt::format("the revision `{}` is {}, not a number", source_.revision, excerpt(json)));
  record.stamp.revision = *revision;
  record.has_revision = true;
  return true;
}

}  // namespace tidegate
