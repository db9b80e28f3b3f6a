#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/buffer.hpp"
#include "base/bytes.hpp"
#include "base/fast_text.hpp"
#include "base/number.hpp"
#include "base/time.hpp"
#include "messages/answers.hpp"

namespace tidegate {

/// Records for one output. Each is a line, with a label that says what sinks need to know of it, so that none
/// of them reads a line back.
class OutputBatch {
 public:
  enum class Kind : std::uint8_t {
    plain,
    retraction,
    watermark,
    tombstone,
    // For a finalized table, after a repair: a window's line replaces the one that was written, or removes
    // it.
    revision,
    removal,
  };

  /// What does not apply to a record's output is left as it is. Spans are those that `keep` has given.
  struct Label {
    Span key;    ///< Key text, without a slice.
    Span slice;  ///< Key text. For a decision, the slice of its trigger's record.
    Span id;     ///< A trigger's. For a change with typed keys, its message's key.
    /// A part of the line, counted from its start: a change's values, or a reject's raw text.
    Span payload;
    EventTime time;
    Number revision;  ///< Of a change for a store.
    Kind kind = Kind::plain;
    bool has_slice = false;

    // The rest is of decisions.
    Wait wait = Wait::none;  ///< That of the answer that says most about why the trigger was released.
    std::uint16_t need = 0;  ///< That answer's number within its trigger.
    std::uint32_t trigger = 0;
    std::uint32_t partition = 0;
    Position position;
    Duration waited{0};
    Span fields;  ///< The cells of the fields that its rules may have read.
  };

  std::size_t size() const { return ends_.size(); }
  bool empty() const { return ends_.empty(); }

  /// All records, each with its newline.
  std::string_view lines() const { return lines_.view(); }
  /// Where a record's line starts in `lines`. With `size()`, their end.
  std::size_t offset(std::size_t record) const { return record == 0 ? 0 : ends_[record - 1]; }
  /// Without its newline.
  std::string_view line(std::size_t record) const {
    return lines_[Span::between(offset(record), ends_[record] - 1)];
  }
  const Label& label(std::size_t record) const { return labels_[record]; }
  std::string_view text(Span kept) const { return texts_[kept]; }
  std::string_view payload(std::size_t record) const {
    return line(record).substr(labels_[record].payload.offset, labels_[record].payload.size);
  }
  std::size_t memory() const { return lines_.size() + texts_.size() + labels_.size() * sizeof(Label); }

  /// What is appended here, with a newline at its end, becomes a record at the next `finish_record`.
  Bytes& open_line() { return lines_; }
  /// The length of the open line so far.
  std::size_t open_size() const { return lines_.size() - offset(size()); }
  Span keep(std::string_view text) { return append_short(texts_, text); }
  void finish_record(const Label& label) {
    finish_line();
    labels_.push_back(label);
  }
  /// In place of that, for all the records of an output whose writer reads no labels.
  void finish_line() { ends_.push_back(static_cast<std::uint32_t>(lines_.size())); }
  void reserve(std::size_t more_records, bool with_labels) {
    ends_.reserve(size() + more_records);
    if (with_labels) labels_.reserve(size() + more_records);
  }

  void append(const OutputBatch& more);

  std::size_t output = 0;
  /// The lines of a flat output are its rows. While the console can ask, this has the same records as JSON.
  std::shared_ptr<OutputBatch> as_json;

 private:
  Bytes lines_;
  Buffer<std::uint32_t> ends_;
  Buffer<Label> labels_;
  Bytes texts_;
};

/// Sinks that hold records back share their batch, and so copy nothing.
using SharedOutput = std::shared_ptr<const OutputBatch>;

}  // namespace tidegate
