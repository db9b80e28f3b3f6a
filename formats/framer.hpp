#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "messages/chunk.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// All that a framer remembers of the bytes it has used. Cursors store it, so the numbers are fixed.
struct FramerState {
  enum class Place : std::uint8_t {
    top = 0,        ///< Before the first byte.
    between = 1,    ///< Before a record.
    skipping = 2,   ///< Inside a record that was rejected as too long.
    unended = 3,    ///< After a last line that had no line break.
    searching = 4,  ///< After damage, where no record is known to start.
  };

  std::int64_t next = 1;  ///< The next record's position.
  Place place = Place::top;
  std::string header;  ///< CSV's header; the field names of msgpack's first record; Debezium's table;
                       ///< whether JSON is a document; Avro's header.
  std::uint64_t values_left = 0;  ///< Of the msgpack record that is being skipped.
  std::uint64_t bytes_left = 0;   ///< Of that record's current value.
};

struct Framing {
  Format format = Format::jsonl;
  std::string name;  ///< The input, for messages.
  std::size_t record_bytes = Limits{}.record_bytes;
  SourcePlan source;                             ///< For its fields, its keys and how it is saved.
  std::function<void(const std::string&)> warn;  ///< Decoders call it too, on any thread.
};

/// Cuts one file or stream into records. It does no I/O, and one thread uses it. However the bytes are split
/// between calls, the frames are the same.
class Framer {
 public:
  virtual ~Framer() = default;

  /// Takes the whole records off the front of `input`. What it leaves there, at most about `record_bytes`,
  /// must start the next call's input. With `last` no more is expected, and it leaves nothing.
  /// Throws a Failure if no record of this input can be read, as with a broken CSV header.
  virtual Chunk frame(Bytes& input, bool last) = 0;

  /// Whether the last call left whole records in `input`, even with `last`, because its chunk was full. Only
  /// a format whose records are compressed does that.
  virtual bool has_more() const { return false; }
  /// About how much input makes a chunk as large as this much JSON does.
  virtual std::size_t input_like(std::size_t json_bytes) const { return json_bytes; }

  const FramerState& state() const { return state_; }

 protected:
  Framer(Framing framing, FramerState state);

  /// Adds a rejected record at the next position. `raw` must not be a part of the chunk.
  void reject(Chunk& chunk, std::string_view raw, std::string_view reason);
  /// Adds a record at the next position without copying it: `record` is a part of `input`, which `take_input`
  /// then makes the chunk's bytes. With a `reason`, it is rejected.
  void add_in_place(Chunk& chunk, const Bytes& input, std::string_view record, std::string_view reason = {}) {
    const auto begin = static_cast<std::size_t>(record.data() - input.data());
    Frame& frame = chunk.frames.emplace_back();
    frame.position = {state_.next++};
    frame.text = Span::between(begin, begin + record.size());
    if (!reason.empty()) frame.reject_reason = chunk.bytes.append(reason);
  }
  /// Takes `count` bytes off the front of `input`, for the records of `add_in_place`. Only the rest is
  /// copied.
  void take_input(Chunk& chunk, Bytes& input, std::size_t count);
  /// An empty chunk with room for about as many records as the last had.
  Chunk start_chunk() const;
  void expect_like(const Chunk& chunk) { expected_frames_ = chunk.frames.size() + chunk.frames.size() / 8; }

  std::string too_long() const;
  /// The start of a record that is too long to report whole.
  std::string_view excerpt(std::string_view record) const;
  static void drop_front(Bytes& input, std::size_t count);

  Framing framing_;
  FramerState state_;

 private:
  std::size_t expected_frames_ = 0;
};

}  // namespace tidegate
