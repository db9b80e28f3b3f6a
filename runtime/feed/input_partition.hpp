#pragma once

#include <deque>
#include <memory>

#include "connectors/partition_reader.hpp"
#include "messages/delivery.hpp"

namespace tidegate {

/// One partition, as the thread that reads it knows it.
struct InputPartition {
  /// A delivery whose receipt has not been counted. Receipts count in order.
  struct InFlight {
    std::size_t bytes = 0;
    std::unique_ptr<ChunkReceipt> receipt;
  };
  /// How much the partition held at a moment.
  struct EndOffsetSample {
    ArrivalTime at;
    std::uint64_t available = 0;
  };

  std::size_t source = 0;
  std::size_t number = 0;
  std::unique_ptr<PartitionReader> reader;

  ReaderState state;
  ReaderState delivered_state;  ///< What its last delivery said.
  bool has_changed = true;      ///< `state` has changed since the last delivery.
  bool is_exhausted = false;    ///< It had nothing more when it was last read.
  bool paused = false;          ///< On request.
  bool throttled = false;       ///< It is not read until an output has room again.
  ArrivalTime last_record_at;
  Position read_before;  ///< Records up to here were read by an earlier run.
  std::deque<EndOffsetSample> samples;

  std::deque<InFlight> in_flight;
  std::uint64_t first_in_flight = 0;
  std::size_t bytes_in_flight = 0;

  EventTime greatest;   ///< Of its records' times, by the receipts counted.
  EventTime watermark;  ///< Of its leading slice, likewise.
  bool done = false;    ///< The receipt for its end has been counted.
  bool reported_quiet = false;
  bool measured = false;
  double time_per_byte = 0;  ///< Nanoseconds of event time for each byte, in its last chunk.
};

}  // namespace tidegate
