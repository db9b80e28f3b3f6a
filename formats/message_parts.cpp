#include "formats/message_parts.hpp"

#include <utility>

#include "base/json_text.hpp"
#include "base/trim.hpp"

namespace tidegate {
namespace {

/// Calls `visit(field, json)` for each part, and returns where the last zero is.
template <class Visit>
const char* for_each_message_part(const char* at, Visit visit) {
  while (const std::uint64_t field = read_varint(at)) {
    const std::uint64_t size = read_varint(at);
    visit(field - 1, std::string_view(at, size));
    at += size;
  }
  return at - 1;
}

}  // namespace

std::string_view message_parts_of(const Frame& frame, const Chunk& chunk) {
  if (frame.message_parts == 0) return {};
  const char* const begin = chunk.bytes.data() + frame.message_parts - 1;
  return {begin, for_each_message_part(begin, [](std::size_t /*field*/, std::string_view /*json*/) {})};
}

MessagePartsDecoder::MessagePartsDecoder(const SourcePlan& source, const Projection& projection)
    : source_(source), wanted_columns_(projection.fields().size()), projection_(projection) {
  projection_.wants_events = true;
  for (const NamedField& field : source.fields) columns_.push_back(projection_.want(field.name));
  for (const Projection::Field& field : projection.fields())
    in_reader_.push_back(reader_.want(field.in_envelope ? "" : field.path));
  if (projection.digest_without) reader_.want_digest(*projection.digest_without);
}

RecordBatch MessagePartsDecoder::decode(Chunk chunk) {
  set_aside(chunk);
  RecordBatch batch = values_.decode_values(std::move(chunk));
  for (std::size_t row = 0; row < batch.size(); ++row) {
    Frame& frame = batch.frames[row];
    if (frame.message_parts != 0 && frame.reject_reason.size == 0) complete(batch, row);
    frame.message_parts = 0;
  }
  batch.columns.resize(wanted_columns_);
  return batch;
}

void MessagePartsDecoder::set_aside(Chunk& chunk) {
  parts_.clear();
  for (Frame& frame : chunk.frames) {
    if (frame.message_parts == 0) continue;
    frame.message_parts = parts_.append(message_parts_of(frame, chunk)).offset + 1;
    parts_.append('\0');
  }
}

void MessagePartsDecoder::complete(RecordBatch& batch, std::size_t row) {
  Frame& frame = batch.frames[row];
  added_.clear();
  for_each_message_part(parts_.data() + frame.message_parts - 1,
                        [&](std::size_t field, std::string_view json) {
                          if (batch.column(columns_[field]).kind(row) != ValueKind::null) return;
                          added_.append(added_.empty() ? '{' : ',');
                          append_json_string(added_, source_.fields[field].name);
                          added_.append(':');
                          added_.append(json);
                        });
  if (added_.empty()) return;
  added_.append('}');
  if (const char* fault = reader_.read(added_.view())) return batch.reject(row, fault);
  if (!batch.digests.empty()) batch.digests[row] += reader_.digest();

  // If the record has the field as null, a reader of JSON takes the later of the two members.
  const std::string_view event = batch.event(row);
  const std::string_view members = trimmed(event.substr(0, event.rfind('}')), " \t");
  event_.clear();
  event_.append(members);
  if (!members.ends_with('{')) event_.append(',');
  const std::size_t added_at = batch.bytes.size() + event_.size() - 1;
  event_.append(added_.view().substr(1));
  frame.text = batch.bytes.append(event_.view());
  for (std::size_t column = 1; column < wanted_columns_; ++column) {
    const Value value = Value::of_json(reader_[in_reader_[column]]);
    if (value.is_null()) continue;
    const std::size_t begin = added_at + static_cast<std::size_t>(value.text.data() - added_.data());
    batch.columns[column].set(row, value.kind, Span::between(begin, begin + value.text.size()));
  }
}

std::unique_ptr<FormatDecoder> make_message_parts_decoder(const SourcePlan& source,
                                                          const Projection& projection) {
  return std::make_unique<MessagePartsDecoder>(source, projection);
}

}  // namespace tidegate
