#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/buffer.hpp"
#include "base/bytes.hpp"
#include "base/column.hpp"
#include "base/time.hpp"
#include "messages/chunk.hpp"

namespace tidegate {

/// What one look-up of each of a batch's triggers asks for.
struct LookupColumns {
  struct Flags {
    bool null_key : 1 = false;
    bool unusable_key : 1 = false;   ///< A part of it is an object or a list. `null_key` is then set too.
    bool reads_own_log : 1 = false;  ///< Late rows before the trigger in its own partition can matter.
  };

  Span match(std::size_t row) const { return matches.empty() ? Span{} : matches[row]; }

  Buffer<std::uint64_t> hashes;
  Buffer<Span> keys;
  Buffer<Flags> flags;
  Buffer<Span> matches;  ///< The suffix of the notification that each waits for. Empty without a `match`.
};

/// What one chunk holds for one shard of one of the pipeline's triggers, by column.
struct TriggerBatch {
  struct Marks {
    bool is_doubted : 1 = false;  ///< Its own record is in doubt, so its decision is degraded.
    bool is_silent : 1 = false;   ///< It is decided only for the sources that are made from it.
  };

  Marks marks_of(std::size_t row) const { return marks.empty() ? Marks{} : marks[row]; }
  /// Gives all rows marks if none has any yet.
  Marks& marks_to_set(std::size_t row) {
    if (marks.empty()) marks = {size(), {}};
    return marks[row];
  }
  std::size_t size() const { return times.size(); }
  std::string_view id(std::size_t row) const { return bytes[ids[row]]; }
  std::string_view key(std::size_t row) const { return bytes[keys[row]]; }
  std::string_view event(std::size_t row) const { return bytes[events[row]]; }
  bool has_meanings(std::size_t row) const { return !meanings.empty() && meanings[row].size > 0; }
  /// The event as a state holds it: if it has meanings, they follow behind a zero byte.
  std::string event_with_meanings(std::size_t row) const;
  /// A batch of only these rows, without the credit.
  TriggerBatch take(SelectionView rows) const;

  std::size_t trigger = 0;
  std::size_t partition = 0;
  ArrivalTime read_at;

  Buffer<EventTime> times;
  Buffer<Position> positions;
  Buffer<bool> expired;
  Buffer<Marks> marks;  ///< Empty if none has any.
  Buffer<Span> ids;
  Buffer<Span> keys;
  Buffer<Span> events;
  Buffer<Span> slices;  ///< Those of their own records. Empty if the source has none.
  /// For Debezium, what the schema adds to each event, as an envelope. Empty if it adds nothing.
  Buffer<Span> meanings;
  std::vector<LookupColumns> lookups;  ///< As `Topology::lookups` lists them.
  ColumnBatch fields;  ///< The fields that the router reads, as `TriggerProgram::fields` lists them.
  Bytes bytes;
  Credit credit;
  Duration paused{0};  ///< As in `DeliveryContext`. It counts as waited.
};

}  // namespace tidegate
