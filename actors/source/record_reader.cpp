#include "actors/source/record_reader.hpp"

#include <fmt/core.h>

#include "messages/json_text.hpp"

namespace tidegate {
namespace {

/// Keeps a reason short, whatever a record holds.
std::string excerpt(std::string_view json) {
  constexpr std::size_t longest = 60;
  return json.size() <= longest ? std::string(json) : std::string(json.substr(0, longest)) + "...";
}

/// A delete that carries only its key has null, or the type's zero, in the other columns.
bool is_blank_time(std::string_view json) {
  return json.empty() || json == "0" || json.starts_with("\"1970-01-01T00:00:00");
}

}  // namespace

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
  if (frame.reason.size != 0) return refuse(std::string(bytes[frame.reason]));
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

bool RecordReader::read(const Frame& frame, ArrivalTime now, bool by_arrival, Record& record) {
  record = {.json = json_, .stamp = {.position = frame.position, .partition = partition_}};
  Stamp& stamp = record.stamp;
  const std::string_view watermark = fields_[watermark_field_];
  record.is_watermark = !watermark.empty() || frame.change == Change::heartbeat;
  const bool has_no_row = frame.change == Change::heartbeat || frame.change == Change::truncate;
  if (!watermark.empty()) {
    if (!read_time("$watermark", watermark, stamp.time)) return false;
  } else if (source_.time.empty() || (has_no_row && value(time_field_).empty()) ||
             (frame.change == Change::erase && frame.time.finite() && is_blank_time(value(time_field_)))) {
    if (!frame.time.finite())
      return refuse("no time: the record has no commit time or timestamp, so name a `time` field");
    stamp.time = frame.time;
  } else if (!read_time(source_.time, value(time_field_), stamp.time)) {
    return false;
  }
  const bool by_broker = !by_arrival && frame.appended.finite();
  if (by_broker) now = frame.appended;
  if (stamp.time.nanos > (now + source_.max_ahead).nanos) {
    return refuse(fmt::format("its time, {}, is more than `max_ahead` ({}) ahead of {}",
                              format_time(stamp.time), format_duration(source_.max_ahead),
                              by_arrival || by_broker ? "its arrival" : "the clock"));
  }
  if (frame.change == Change::heartbeat) stamp.time = stamp.time - source_.out_of_order.value_or(Duration{0});
  if (!source_.slice.empty() && !read_slice(record, !record.is_watermark && !has_no_row)) return false;
  if (record.is_watermark) return true;
  if (source_.changelog != Changelog::append && !read_change(frame, record)) return false;
  return source_.revision.empty() || read_revision(frame, stamp);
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
  if (frame.change == Change::unstated) {
    const std::string_view op = fields_[op_field_];
    if (op == R"("-U")") {
      stamp.op = Op::retract;
    } else if (op == R"("-D")") {
      stamp.op = Op::erase;
    } else if (!op.empty() && op != R"("+I")" && op != R"("+U")") {
      return refuse(fmt::format("`{}` is {}, which is none of +I, -U, +U and -D", source_.op, excerpt(op)));
    }
  } else if (frame.change == Change::truncate) {
    stamp.op = Op::truncate;
  } else if (frame.change == Change::erase || frame.change == Change::erase_old_key) {
    stamp.op = Op::erase;
  }
  record.can_trigger = stamp.op == Op::put && frame.change != Change::snapshot_put;
  if (stamp.op == Op::truncate) return true;
  // Zero means that a row has no digest.
  if (source_.changelog == Changelog::retract) stamp.digest = fields_.digest() | 1U;
  for (std::size_t part = 0; part < primary_key_.size(); ++part) {
    if (!fields_[primary_key_[part]].empty()) continue;
    return refuse(fmt::format("no primary key: `{}` is absent or null", source_.primary_key[part]));
  }
  return true;
}

bool RecordReader::read_revision(const Frame& frame, Stamp& stamp) {
  const std::string_view json = value(revision_field_);
  if (json.empty() && (frame.change == Change::truncate || frame.change == Change::erase)) {
    stamp.revision = {std::numeric_limits<double>::max()};
    return true;
  }
  if (json.empty()) return refuse(fmt::format("no revision: `{}` is absent or null", source_.revision));
  const std::string_view text = scalar_text(json);
  const auto revision = is_json_number(text) ? Number::parse(text) : std::nullopt;
  if (!revision)
    return refuse(fmt::format("the revision `{}` is {}, not a number", source_.revision, excerpt(json)));
  stamp.revision = *revision;
  return true;
}

}  // namespace tidegate
