#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/column.hpp"
#include "base/field_reader.hpp"
#include "messages/chunk.hpp"

namespace tidegate {

/// The fields that a decoder makes columns of. A FieldId is the number of a column, and `FieldId::none`, the
/// first, is always null.
class Projection {
 public:
  struct Field {
    std::string path;          ///< Dotted. It also finds a name that has dots in it.
    bool in_envelope = false;  ///< It is a field of the record's envelope, in a format that has one.

    friend bool operator==(const Field&, const Field&) = default;
  };

  /// The empty path gives `FieldId::none`.
  FieldId want(const std::string& path, bool in_envelope = false) {
    const Field field{path, in_envelope && !path.empty()};
    const auto known = std::ranges::find(fields_, field);
    const auto id = static_cast<FieldId>(known - fields_.begin());
    if (known == fields_.end()) fields_.push_back(field);
    return id;
  }
  std::vector<FieldId> want_all(const std::vector<std::string>& paths) {
    std::vector<FieldId> ids(paths.size());
    std::ranges::transform(paths, ids.begin(), [this](const std::string& path) { return want(path); });
    return ids;
  }
  const std::vector<Field>& fields() const { return fields_; }

  /// Whether `RecordBatch::event` is needed. A format that is not JSON has to write it.
  bool wants_events = false;
  /// If set, `RecordBatch::digests` is filled in, leaving out these paths.
  std::optional<std::vector<std::string>> digest_without;

 private:
  std::vector<Field> fields_{Field{}};
};

/// A decoded chunk: a row for each record, and a column for each field of the projection.
struct RecordBatch {
  /// The chunk's records, with null in every column.
  static RecordBatch of(Chunk chunk, const Projection& projection) {
    RecordBatch batch{.frames = std::move(chunk.frames), .bytes = std::move(chunk.bytes)};
    batch.columns.reserve(projection.fields().size());
    while (batch.columns.size() < projection.fields().size()) batch.columns.emplace_back(batch.size());
    if (projection.digest_without) batch.digests = {batch.size(), 0};
    return batch;
  }

  std::size_t size() const { return frames.size(); }
  const Column& column(FieldId field) const { return columns[static_cast<std::size_t>(field)]; }
  Value value(FieldId field, std::size_t row) const { return column(field).value(row, bytes); }
  /// The record as one line of JSON. Only if the projection wants events, and the record was not rejected.
  std::string_view event(std::size_t row) const { return bytes[frames[row].text]; }
  /// The same whatever the projection wants, or the raw text of a record that could not be decoded.
  std::string text(std::size_t row) const {
    return write_event && frames[row].reject_reason.size == 0 ? write_event(event(row))
                                                              : std::string(event(row));
  }

  /// `reason` must not be a part of the batch.
  void reject(std::size_t row, std::string_view reason) {
    frames[row].reject_reason = bytes.append(reason);
    for (Column& column : columns) column.set(row, ValueKind::null);
  }

  /// One for each row. A row with a `reject_reason` has only nulls.
  std::vector<Frame> frames;
  std::vector<Column> columns;  ///< By FieldId. A column may be longer than the batch.
  /// Where a computed field has met a value of the wrong type, and what to tell the user. By row and field.
  std::map<std::pair<std::size_t, FieldId>, std::string> flaws;
  Buffer<std::uint64_t> digests;  ///< As `FieldReader::digest` gives them.
  Bytes bytes;
  /// Turns a record into JSON. Set by a decoder that has written no events, since none were wanted.
  std::function<std::string(std::string_view record)> write_event;
};

}  // namespace tidegate
