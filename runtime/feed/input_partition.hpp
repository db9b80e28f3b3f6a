#pragma once

#include <deque>
#include <memory>

#include "connectors/partition_reader.hpp"
#include "messages/delivery.hpp"

namespace tidegate {

/// What the feeder knows of one partition of a source.
struct InputPartition {
  /// A delivery whose receipt has not been counted. Receipts count in order.
  struct InFlight {
    std::size_t bytes = 0;
    ArrivalTime read_at;
    std::unique_ptr<ChunkReceipt> receipt;
  };
  /// The partition's end at a moment. Once that much is consumed, it has been read through that moment.
  struct EndOffsetSample {
    ArrivalTime at;
    std::uint64_t available = 0;
  };

  std::size_t source = 0;
  std::size_t number = 0;
  std::unique_ptr<PartitionReader> reader;  ///< Null in a source that is made from a trigger.

  ReaderState state;
  ReaderState delivered_state;  ///< What its last delivery said.
  bool has_changed = false;     ///< `state` has changed since the last delivery.
  bool is_exhausted = false;    ///< It had nothing more when it was last read.
  /// Until then, what it held at the start is taken to be on its way, so the others are not read past it.
  ArrivalTime awaited_until;
  bool is_awaited = false;
  bool paused = false;          ///< An operator has paused its source.
  bool throttled = false;       ///< It is not read until an output has room again.
  ArrivalTime last_record_at;   ///< A chunk in flight is taken to hold records.
  ArrivalTime last_decoded_at;  ///< When the last chunk was read that did.
  Position read_before;         ///< Records up to here were read by an earlier run.
  std::deque<EndOffsetSample> samples;

  bool is_resting = false;  ///< See `RestingPartitions`.
  ArrivalTime may_rest_from;
  /// After a rest: the delivery that tells the shards of its end, until its receipt is counted.
  std::optional<std::uint64_t> waking_delivery;

  std::deque<EndOffsetSample> promise_samples;  ///< The same for `max_delay`, at dates.
  Position last_read;
  EventTime promised;  ///< A watermark of `max_delay` that has not been delivered yet.
  std::uint64_t broken_promises = 0;

  std::deque<InFlight> in_flight;
  std::uint64_t first_in_flight = 0;
  std::size_t bytes_in_flight = 0;

  EventTime greatest;   ///< The greatest event time of the records whose receipts are counted.
  EventTime watermark;  ///< The watermark of its leading slice, by the same receipts.
  bool done = false;    ///< The receipt for its end has been counted.
  EventTime redecided_until = EventTime::max();  ///< As its last receipt has it.
  /// For one that has long had no trigger: its next is taken to be no older than this, less `expire_after`.
  EventTime assumed_greatest;
  EventTime queued_at;       ///< Its place in the pacer's queue.
  bool measured = false;     ///< `time_per_byte` is known.
  double time_per_byte = 0;  ///< Nanoseconds of event time for each byte, in its last chunk.
};

}  // namespace tidegate
