#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "messages/chunk.hpp"
#include "messages/log_extent.hpp"

namespace tidegate {

/// Knows which of a source's quiet partitions have changed.
class ChangeWatch {
 public:
  virtual ~ChangeWatch() = default;

  /// Makes the calls that `PartitionReader::watch` has asked for, for every write that has ended by now.
  virtual void poll() = 0;
};

/// Reads one partition of a source. One thread uses it. No function blocks, and an I/O error throws a
/// Failure.
class PartitionReader {
 public:
  virtual ~PartitionReader() = default;

  /// The name of the file or topic, for messages.
  virtual std::string name() const = 0;

  /// The next whole records: about `bytes` of input, more if one record is longer. May be empty.
  virtual Chunk read(std::size_t bytes) = 0;

  /// Whether `read` has returned the last record there will ever be.
  virtual bool ended() const = 0;

  /// Measures how much the partition holds now, as a progress value that never decreases, even across
  /// rotations. Once `consumed` reaches the result, every record that was whole at this moment has been
  /// returned.
  virtual std::uint64_t available() = 0;
  /// The progress value that `read` has reached. A half-written record that it holds back counts as consumed.
  virtual std::uint64_t consumed() const = 0;
  /// Like `consumed`, but it also waits for the records that an open transaction had written by then. It is
  /// only for a source with `max_delay`.
  virtual std::uint64_t consumed_with_uncommitted() const { return consumed(); }

  /// The position of the last record that it held when it was opened, if that is known without reading it.
  virtual std::optional<Position> last_position() const { return std::nullopt; }

  /// Names a record that it has returned, for messages.
  virtual std::string locate(Position position) const {
    return name() + ':' + std::to_string(position.value);
  }

  /// Whether the partition is known to hold nothing unread.
  virtual bool is_drained(bool last_read_was_empty) {
    return last_read_was_empty || available() <= consumed();
  }
  virtual bool is_reachable() const { return true; }

  /// What the partition had lost when it was opened, as far as its reader can tell.
  virtual LogGap gap() const { return LogGap::none; }

  /// A descriptor that polls readable when there is more to read, or -1 if the source has its own.
  virtual int descriptor() const { return -1; }

  /// For a reader at its end: has `on_change` called once it may have more, by the watch that it returns or
  /// by its source. All readers of a source give the same watch, or null if they cannot tell.
  virtual ChangeWatch* watch(const std::function<void()>& /*on_change*/) { return nullptr; }

  /// Opaque bytes from which a later process resumes after the last record that `read` returned.
  virtual std::string cursor() const = 0;
};

}  // namespace tidegate
