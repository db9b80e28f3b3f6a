#include "formats/column_writer.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "formats/digit_table.hpp"
#include "formats/record_decoder.hpp"

namespace tidegate {
namespace {

/// One member of each event. Most values of a column have one kind, which then costs no choice.
struct EventPart {
  explicit EventPart(ColumnWriter::Field& field) : label(field.member.label), column(field.values.target()) {
    const std::span kinds(column.kinds, field.values.size());
    if (const auto first = std::ranges::find_if(kinds, is_span); first != kinds.end()) usual = *first;
    quotes = Value{usual}.is_string() ? 1 : 0;
    if (quotes != 0) label.append('"');
    const bool has_integers =
        !kinds.empty() &&
        std::memchr(kinds.data(), static_cast<int>(ValueKind::integer), kinds.size()) != nullptr;
    most_added = label.size() + (has_integers ? max_integer_length : std::string_view("null").size());
    std::memcpy(head.data(), label.data(), head.size());
  }

  /// Also makes the row's span point into `events`. Returns the end.
  [[gnu::always_inline]] char* write(char* at, std::size_t row, const char* text, const char* events) const {
    const ValueKind kind = column.kinds[row];
    const std::uint64_t slot = column.slots[row];
    const std::size_t label_size = label.size();
    std::size_t closing = quotes;
    std::memcpy(at, head.data(), head.size());
    if (label_size > head.size()) [[unlikely]]
      copy_padded(at, label.view());
    at += label_size;
    if (kind != usual) {
      at -= closing;
      if (kind == ValueKind::integer) return write_whole(at, static_cast<std::int64_t>(slot));
      if (!is_span(kind)) return copy_text(at, "null");
      closing = Value{kind}.is_string() ? 1 : 0;
      *at = '"';
      at += closing;
    }
    const std::size_t size = slot >> 32U;
    column.slots[row] = size << 32U | static_cast<std::size_t>(at - events);
    const char* const value = text + static_cast<std::uint32_t>(slot);
    // A row reads from more places than the processor follows by itself.
    prefetch_line(value + 4 * cache_line);
    at = copy_padded(at, {value, size});
    *at = '"';
    return at + closing;
  }

  std::array<char, 32> head{};  ///< The start of `label`.
  Bytes label;                  ///< With the opening quote of a usual value.
  ColumnTarget column;
  ValueKind usual = ValueKind::number;
  std::size_t quotes = 0;
  std::size_t most_added = 0;  ///< Beside the text of a span.
};

}  // namespace

ColumnWriter::ColumnWriter(const Projection& projection)
    : projection_(projection), writes_events_(projection.wants_events) {
  for (const Projection::Field& field : projection.fields())
    nested_fields_.push_back(nested_.want(field.in_envelope ? "" : field.path));
  if (projection.digest_without) nested_.want_digest(*projection.digest_without);
}

ColumnWriter::Member ColumnWriter::member(std::string_view name) const {
  Member member{std::string(name), Bytes(',' + json_string(name) + ':')};
  const std::vector<Projection::Field>& fields = projection_.fields();
  member.column =
      static_cast<std::size_t>(std::ranges::find(fields, Projection::Field{member.name}) - fields.begin()) %
      fields.size();
  member.is_digested =
      projection_.digest_without && std::ranges::count(*projection_.digest_without, name) == 0;
  const auto is_inside = [&](const Projection::Field& field) {
    return field.path.starts_with(member.name + '.');
  };
  member.is_read = writes_events_ || member.column != 0 || projection_.digest_without ||
                   std::ranges::any_of(fields, is_inside);
  return member;
}

void ColumnWriter::start(Chunk chunk) {
  format_ = chunk.format;
  batch_ = RecordBatch::of(std::move(chunk), projection_);
  added_.clear();
}

/// The first record tells how much room all will take, and growing would copy them.
void ColumnWriter::reserve_events() {
  added_.room(std::min(added_.size() * size() * 9 / 8, 8 * batch_.bytes.size()));
}

Span ColumnWriter::place(std::string_view text) {
  const Bytes& input = batch_.bytes;
  if (writes_events_) return added_.append(text);
  const std::size_t offset =
      reinterpret_cast<std::uintptr_t>(text.data()) - reinterpret_cast<std::uintptr_t>(input.data());
  const std::size_t begin = offset < input.size() ? offset : input.size() + added_.append(text).offset;
  return Span::between(begin, begin + text.size());
}

void ColumnWriter::add_to_digest(const Member& member, const Value& value) {
  spare_.clear();
  spare_.append(member.name);
  spare_.append(key_separator);
  append_key_text(spare_, value);
  batch_.digests[row_] += hash_text(spare_.view());
}

const char* ColumnWriter::add_nested(const Member& member, std::string_view json) {
  spare_.clear();
  spare_.append(member.label.view());
  spare_.data()[0] = '{';
  spare_.append(json);
  spare_.append('}');
  if (const char* fault = nested_.read(spare_.view())) return fault;
  // The member's copy is in the event, if there is one.
  const Span copy = place(spare_.view().substr(0, spare_.size() - 1));
  if (writes_events_) added_.data()[copy.offset] = ',';
  take_nested(spare_.data(), copy);
  return nullptr;
}

const char* ColumnWriter::finish_row_as(std::string_view json) {
  if (const char* fault = nested_.read(json)) return fault;
  const Span copy = place(json);
  ensure(added_.size() < Span::max_bytes, "a batch of records has outgrown its offsets");
  if (writes_events_) batch_.frames[row_].text = copy;
  take_nested(json.data(), copy);
  return nullptr;
}

void ColumnWriter::take_nested(const char* json, Span copy) {
  if (!batch_.digests.empty()) batch_.digests[row_] += nested_.digest();
  for (std::size_t column = 1; column < nested_fields_.size(); ++column) {
    const Value value = Value::of_json(nested_[nested_fields_[column]]);
    if (value.is_null()) continue;
    const std::size_t begin = copy.offset + static_cast<std::size_t>(value.text.data() - json);
    batch_.columns[column].set(row_, value.kind, Span::between(begin, begin + value.text.size()));
  }
}

void ColumnWriter::restart_row() {
  added_.truncate(event_begin_);
  for (Column& column : batch_.columns) column.set(row_, ValueKind::null);
  if (!batch_.digests.empty()) batch_.digests[row_] = 0;
}

void ColumnWriter::reject_row(std::string_view raw, std::string_view reason) {
  restart_row();
  batch_.frames[row_].text = place(raw);
  batch_.frames[row_].reject_reason = place(reason);
}

void ColumnWriter::write_events(std::span<Field> fields, std::string_view text) {
  std::vector<EventPart> parts(fields.begin(), fields.end());
  std::size_t most = text.size() + size();
  for (const EventPart& part : parts) most += size() * part.most_added;
  ensure(most < Span::max_bytes, "a batch of records has outgrown its offsets");
  char* const events = added_.room(most);
  char* at = events;
  const std::span<const EventPart> each = parts;
  std::size_t row = 0;
  for (Frame& frame : batch_.frames) {
    char* const begin = at;
    prefetch_line(&frame + 2 * prefetch_distance);
    prefetch_lines<2>(at + 16 * cache_line);
    if (row % (cache_line / sizeof(Word)) == 0) {
      for (const EventPart& part : each) {
        prefetch_line(part.column.slots + row + 4 * prefetch_distance);
        prefetch_line(part.column.kinds + row + 2 * cache_line);
      }
    }
    for (const EventPart& part : each) at = part.write(at, row, text.data(), events);
    // The first label's comma becomes the opening brace.
    *begin = '{';
    *at++ = '}';
    frame.text =
        Span::between(static_cast<std::size_t>(begin - events), static_cast<std::size_t>(at - events));
    ++row;
  }
  added_.commit(at);
}

RecordBatch ColumnWriter::finish_with(std::span<Field> fields, std::string_view text) {
  if (writes_events_) write_events(fields, text);
  for (Field& field : fields) {
    Column values = std::exchange(field.values, {});
    if (field.member.column != 0) batch_.columns[field.member.column] = std::move(values);
  }
  return finish();
}

RecordBatch ColumnWriter::finish() {
  if (writes_events_) {
    format_.reset();
    batch_.bytes = std::exchange(added_, {});
    return std::move(batch_);
  }
  batch_.bytes.append(added_.view());
  batch_.write_event = [format = std::move(format_)](std::string_view record) {
    Chunk chunk{.format = format};
    chunk.frames.push_back({.text = chunk.bytes.append(record)});
    Projection only_events;
    only_events.wants_events = true;
    return RecordDecoder({}, only_events).decode(std::move(chunk)).text(0);
  };
  return std::move(batch_);
}

}  // namespace tidegate
