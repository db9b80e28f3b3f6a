#include "actors/source/record_reader.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <limits>

#include "base/json_text.hpp"
#include "base/time_counts.hpp"
#include "base/utf8.hpp"
#include "plan/op_words.hpp"
#include "storage/aggregate/decimal.hpp"
#include "storage/history/text_revision.hpp"

namespace tidegate {

std::string excerpt(std::string_view json) {
  return shortened(json, 60);
}

/// An escape makes at most eight bytes of one, so a record of this size has no key that is too long.
constexpr std::size_t short_record = Limits::key_bytes / 8;

using Repeated = TimeReader::Repeated;

/// Reads the rows of one batch, one after another.
class RecordReader::RowReader {
 public:
  RowReader(const RecordReader& rules, SourceBatch& batch)
      : rules_(rules), source_(rules.source_), batch_(batch), records_(batch.records) {}

  [[gnu::noinline]] void read(std::size_t row) {
    row_ = row;
    has_time_ = false;
    const Frame& frame = records_.frames[row];
    SourceBatch::Flags& flags = batch_.flags[row];
    if (rules_.arrives_by_timestamp_) batch_.arrivals[row] = frame.appended;
    if (frame.reject_reason.size != 0)
      return static_cast<void>(refuse(std::string(records_.bytes[frame.reject_reason])));
    if (frame.text.size > short_record && !check_key_lengths()) return;
    if (!batch_.arrivals.empty() && !rules_.arrives_by_timestamp_ && !read_arrival()) return;

    flags.states_watermark = records_.column(rules_.watermark_field_).kind(row) != ValueKind::null;
    flags.is_watermark = flags.states_watermark || frame.change == ChangeKind::heartbeat;
    if (!read_event_time(frame, flags, batch_.times[row])) return;
    has_time_ = true;
    // The slice of Debezium's delete can be found by its key.
    const bool needs_slice = !flags.is_watermark && frame.change != ChangeKind::truncate &&
                             (frame.change != ChangeKind::erase || source_.format != Format::debezium);
    if (!source_.slice.empty() && !read_slice(flags, needs_slice)) return;
    if (flags.is_watermark) return;
    if (source_.changelog != Changelog::append && !read_change(frame, flags)) return;
    if (!source_.revision.empty()) read_revision(frame, flags);
  }

 private:
  using LaterReading = EventTime SourceBatch::LaterReadings::*;

  Value value(FieldId field) const { return records_.value(field, row_); }
  Value value(Enveloped field) const {
    const bool is_absent = records_.column(field.in_record).kind(row_) == ValueKind::null;
    return value(is_absent ? field.in_envelope : field.in_record);
  }

  [[gnu::cold]] bool refuse(std::string reason) {
    batch_.flags[row_].is_faulty = true;
    batch_.faults[row_] = {std::move(reason), has_time_};
    return false;
  }

  bool check_key_lengths() {
    for (const auto& [name, field] : rules_.keys_) {
      const Value key = value(field);
      if (key.text.size() + (key.is_string() ? 2 : 0) > Limits::key_bytes)
        return refuse(fmt::format("the key `{}` is longer than {} bytes", name, Limits::key_bytes));
    }
    return true;
  }

  bool read_time(std::string_view name, const Value& value, EventTime& time,
                 LaterReading later = &SourceBatch::LaterReadings::time) {
    EventTime read = EventTime::min();
    if (value.kind == ValueKind::number || value.kind == ValueKind::text) {
      read = rules_.times_.read_or_min(value.text, Repeated::neither);
    } else if (value.kind == ValueKind::integer) {
      std::array<char, max_integer_length> digits{};
      read = rules_.times_.read_or_min({digits.data(), write_integer(digits.data(), value.integer())},
                                       Repeated::neither);
    }
    if (read == EventTime::min()) return read_odd_time(name, value, time, later);
    time = read;
    return true;
  }

  [[gnu::cold]] bool read_odd_time(std::string_view name, const Value& value, EventTime& time,
                                   LaterReading later) {
    if (value.is_null()) return refuse(fmt::format("no time: `{}` is absent or null", name));
    const std::string json = value.json();
    const std::string text = value.is_string() ? unquote(json) : std::string(scalar_text(json));
    const std::optional<EventTime> read = rules_.times_.read(text);
    if (!read) {
      return refuse(
          fmt::format("no valid time in `{}`: {}", name,
                      text.empty() ? excerpt(json) + " is not a time" : rules_.times_.explain(text)));
    }
    time = *read;
    if (const EventTime second = rules_.times_.read_or_min(text, Repeated::later); second > time) {
      batch_.flags[row_].is_in_repeated_hour = true;
      batch_.later_readings[row_].*later = second;
    }
    return true;
  }

  bool read_arrival() {
    const Value arrival = value(rules_.arrival_field_);
    EventTime time;
    if (!arrival.is_null() &&
        !read_time(source_.arrival, arrival, time, &SourceBatch::LaterReadings::arrival))
      return false;
    batch_.arrivals[row_] = {time.nanos};
    return true;
  }

  bool read_event_time(const Frame& frame, SourceBatch::Flags flags, EventTime& time) {
    if (flags.states_watermark) return read_time("$watermark", value(rules_.watermark_field_), time);
    const Value stated = value(rules_.time_field_);
    const bool has_no_row = frame.change == ChangeKind::heartbeat || frame.change == ChangeKind::truncate;
    // A delete's `before` has the time of the row's last update, or a filler.
    const bool by_commit = source_.time.empty() || (has_no_row && stated.is_null()) ||
                           (frame.change == ChangeKind::erase && frame.time.finite());
    if (!by_commit) return read_time(source_.time, stated, time);
    time = frame.time;
    return time.finite() ||
           refuse("no time: the record has no commit time or timestamp, so name a `time` field");
  }

  bool read_slice(SourceBatch::Flags& flags, bool is_required) {
    const Value slice = value(rules_.slice_field_);
    if (slice.is_null())
      return !is_required || refuse(fmt::format("no slice: `{}` is absent or null", source_.slice));
    Span text = records_.column(rules_.slice_field_).span(row_);
    if (!is_key_text(slice)) {
      spare_.clear();
      append_key_text(spare_, slice);
      text = records_.bytes.append(spare_.view());
    }
    batch_.slices[row_] = text;
    flags.has_slice = true;
    if (source_.slices.empty() || records_.frames[row_].position <= history_end) return true;
    const auto listed = source_.slices.find(std::string(batch_.text(text)));
    if (listed == source_.slices.end() ||
        std::ranges::find(listed->second, batch_.partition) != listed->second.end())
      return true;
    return refuse(fmt::format("`slices` does not list partition {} for the slice {}", batch_.partition,
                              excerpt(value(rules_.slice_field_).json())));
  }

  bool read_change(const Frame& frame, SourceBatch::Flags& flags) {
    if (frame.change == ChangeKind::unstated) {
      const Value op = value(rules_.op_field_);
      const std::optional<OpWord> word = op.is_null() ? OpWord::put : read_op_word(op.text);
      if (!word)
        return refuse(
            fmt::format("`{}` is {}, which is none of {}", source_.op, excerpt(op.json()), op_words_text));
      if (word == OpWord::retract) flags.op = Op::retract;
      if (word == OpWord::erase || value(rules_.deleted_field_).text == "true") flags.op = Op::erase;
    } else if (frame.change == ChangeKind::truncate) {
      flags.op = Op::truncate;
    } else if (frame.change == ChangeKind::erase || frame.change == ChangeKind::erase_old_key) {
      flags.op = Op::erase;
    }
    flags.can_trigger = flags.op == Op::put && frame.change != ChangeKind::snapshot_put;
    if (flags.op == Op::truncate) return true;
    for (std::size_t part = 0; part < rules_.primary_key_.size(); ++part) {
      if (value(rules_.primary_key_[part]).is_null())
        return refuse(fmt::format("no primary key: `{}` is absent or null", source_.primary_key[part]));
    }
    return true;
  }

  bool read_revision(const Frame& frame, SourceBatch::Flags& flags) {
    const Value stated = value(rules_.revision_field_);
    flags.revision_in_row = !value(rules_.revision_field_.in_record).is_null();
    const bool deletes = frame.change == ChangeKind::truncate || frame.change == ChangeKind::erase;
    if (deletes && (stated.is_null() || flags.revision_in_row)) {
      batch_.revisions[row_] = {std::numeric_limits<double>::max()};
      return true;
    }
    if (stated.is_null())
      return frame.change == ChangeKind::snapshot_put ||
             refuse(fmt::format("no revision: `{}` is absent or null", source_.revision));
    spare_.clear();
    append_json(spare_, stated);
    const std::string_view json = spare_.view();
    const std::string_view digits = decimal_text(json);
    const auto number = digits.empty() ? std::nullopt : Number::parse(digits);
    if (!number && (!stated.is_string() || stated.text.empty())) {
      return refuse(fmt::format("the revision `{}` is {}, not a number, a time or a text", source_.revision,
                                excerpt(json)));
    }
    flags.has_revision = true;
    if (!number) return read_text_revision(unquote(json));
    batch_.revisions[row_] = *number;
    // Digits may be more than a Number holds, or a value of a hexadecimal counter, as may the text `12e3`.
    if (digits.find_first_not_of(stated.is_string() ? "0123456789eE" : "0123456789") ==
        std::string_view::npos)
      batch_.revision_texts[row_] = records_.bytes.append(digits);
    return true;
  }

  bool read_text_revision(const std::string& text) {
    // Trying every spelling of a date is slow, so a text without a date's marks is spared it.
    const bool may_be_time =
        !source_.time_rules.format.empty() || text.find_first_of("-/. ") != std::string::npos;
    if (const std::optional<EventTime> time = may_be_time ? rules_.times_.read(text) : std::nullopt) {
      batch_.revisions[row_] = Number::parse(std::to_string(time->nanos)).value_or(Number{});
      return true;
    }
    if (text.size() > Limits::key_bytes)
      return refuse(
          fmt::format("the revision `{}` is longer than {} bytes", source_.revision, Limits::key_bytes));
    batch_.revisions[row_] = revision_of_text(text);
    batch_.revision_texts[row_] = records_.bytes.append(text);
    return true;
  }

  const RecordReader& rules_;
  const SourcePlan& source_;
  SourceBatch& batch_;
  RecordBatch& records_;
  std::size_t row_ = 0;
  bool has_time_ = false;
  Bytes spare_;
};

RecordReader::RecordReader(const SourcePlan& source, Projection& projection)
    : source_(source),
      projection_(projection),
      arrives_by_timestamp_(source.arrival == "$kafka_timestamp"),
      times_(source.time_rules),
      time_field_(want_enveloped(source.time, projection)),
      arrival_field_(want_enveloped(source.arrival, projection)),
      revision_field_{projection.want(source.revision),
                      want_enveloped(source.revision, projection).in_envelope},
      watermark_field_(projection.want("$watermark")),
      slice_field_(want_meaning(source, source.slice, projection)),
      sent_slice_field_(projection.want(source.slice)),
      op_field_(source.changelog == Changelog::append ? FieldId::none : projection.want(source.op)),
      deleted_field_(source.changelog == Changelog::upsert && source.format != Format::debezium
                         ? projection.want(std::string(deleted_field))
                         : FieldId::none),
      primary_key_(projection.want_all(source.primary_key)) {
  for (const NamedField& field : source.fields) {
    if (field.use == NamedField::Use::key) keys_.emplace_back(field.name, projection.want(field.name));
    // It may be inside a JSON column.
    if (field.name.find('.') != std::string::npos) want_meaning(source, field.name, projection);
  }
  if (source.changelog == Changelog::retract)
    projection.digest_without = {source.time, source.op, source.arrival};
}

RecordReader::Enveloped RecordReader::want_enveloped(const std::string& path, Projection& projection) const {
  return {want_meaning(source_, path, projection),
          source_.format == Format::debezium ? projection.want(path, true) : FieldId::none};
}

[[gnu::always_inline]] inline EventTime RecordReader::read_usual_time(ColumnView column, std::size_t row,
                                                                      const Bytes& bytes) const {
  const ValueKind kind = column.kinds[row];
  if (kind == ValueKind::number || kind == ValueKind::text)
    return times_.read_or_min(bytes[column.span(row)], Repeated::neither);
  if (kind != ValueKind::integer) return EventTime::min();
  std::array<char, max_integer_length> digits{};
  return times_.read_or_min(
      {digits.data(), write_integer(digits.data(), static_cast<std::int64_t>(column.slots[row]))},
      Repeated::neither);
}

SourceBatch RecordReader::read(RecordBatch records, std::size_t partition) const {
  const std::size_t rows = records.size();
  if (source_.format == Format::debezium) fill_meanings(projection_, records);
  SourceBatch batch{.records = std::move(records), .partition = static_cast<std::uint32_t>(partition)};
  batch.flags = {rows, SourceBatch::Flags{}};
  batch.times = {rows, EventTime{}};
  if (!source_.arrival.empty()) batch.arrivals = {rows, ArrivalTime{}};
  // The order of a Debezium log is kept in the revisions too.
  if (!source_.revision.empty() || source_.format == Format::debezium) batch.revisions = {rows, {}};
  if (!source_.revision.empty()) batch.revision_texts = {rows, Span{}};
  if (!source_.slice.empty()) batch.slices = {rows, {}};
  RowReader reader(*this, batch);
  batch.positions.resize(rows);
  const bool can_be_ordinary = source_.changelog == Changelog::append && source_.slice.empty() &&
                               batch.arrivals.empty() && batch.revisions.empty();
  const Frame* const frames = batch.records.frames.data();
  const ColumnView stated = batch.records.column(time_field_.in_record).view();
  const ValueKind* const watermarks = batch.records.column(watermark_field_).view().kinds;
  const TimeCounts counts(source_.time_rules);
  for (std::size_t row = 0; row < rows; ++row) {
    const Frame& frame = frames[row];
    batch.positions[row] = frame.position;
    if (can_be_ordinary && frame.reject_reason.size == 0 && frame.text.size <= short_record &&
        frame.change == ChangeKind::unstated && !frame.compacted && watermarks[row] == ValueKind::null) {
      EventTime time = stated.kinds[row] == ValueKind::integer
                           ? counts.read_or_min(static_cast<std::int64_t>(stated.slots[row]))
                           : EventTime::min();
      if (time == EventTime::min()) time = read_usual_time(stated, row, batch.records.bytes);
      const auto is_before = [time](ArrivalTime stamp) {
        return stamp == ArrivalTime::min() || time.nanos <= stamp.nanos;
      };
      if (time != EventTime::min() && is_before(frame.timestamp) && is_before(frame.appended)) {
        batch.times[row] = time;
        batch.flags[row].is_ordinary = true;
        continue;
      }
    }
    reader.read(row);
  }
  batch.visible = batch.times;
  return batch;
}

void RecordReader::choose_readings(SourceBatch& batch, std::size_t row, EventTime newest,
                                   ArrivalTime last_arrival) const {
  const SourceBatch::LaterReadings& later = batch.later_readings.at(row);
  const Duration slack = source_.out_of_order.value_or(Duration{0});
  if (later.arrival.finite() && batch.arrivals[row] < last_arrival - slack)
    batch.arrivals[row] = {later.arrival.nanos};
  const EventTime earlier = batch.times[row];
  if (!later.time.finite() || earlier >= newest - slack) return;
  // A stated watermark trails the records as a matter of course, and must not jump an hour ahead for that.
  if (batch.flags[row].states_watermark && newest - earlier < later.time - newest) return;
  batch.times[row] = batch.visible[row] = later.time;
}

std::string RecordReader::explain(const SourceBatch& batch, std::size_t row, ArrivalTime now,
                                  bool by_arrival) const {
  const auto fault = batch.faults.find(row);
  if (fault != batch.faults.end() && !(fault->second.has_time && is_ahead(batch.times[row], now)))
    return fault->second.reason;
  return fmt::format("its time, {}, is more than `max_ahead` ({}) ahead of {}", format_time(batch.times[row]),
                     format_duration(source_.max_ahead), by_arrival ? "its arrival" : "the clock");
}

void RecordReader::move_to_slice(SourceBatch& batch, std::size_t row, std::string_view slice) const {
  RecordBatch& records = batch.records;
  // Of two members with one name, a reader of JSON takes the later.
  std::string event = records.text(row);
  event.erase(event.rfind('}')).append(fmt::format(R"(,{}:"{}"}})", json_string(source_.slice), slice));
  if (FieldReader().read(Bytes(event).view()) != nullptr)
    throw Failure("the state is damaged: a row's slice is not text");
  const Span text = records.frames[row].text = records.bytes.append(event);
  const std::size_t end = text.offset + text.size - std::string_view(R"("})").size();
  batch.slices[row] = Span::between(end - slice.size(), end);
  batch.flags[row].has_slice = true;
  const bool has_escapes = slice.find('\\') != std::string_view::npos;
  for (const FieldId field : {slice_field_, sent_slice_field_}) {
    records.columns[static_cast<std::size_t>(field)].set(
        row, has_escapes ? ValueKind::escaped : ValueKind::text, batch.slices[row]);
  }
}

}  // namespace tidegate
