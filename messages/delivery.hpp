#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "messages/chunk.hpp"
#include "messages/progress.hpp"

namespace tidegate {

/// What became of a source's records.
struct RecordCounts {
  std::uint64_t used = 0;
  std::uint64_t late = 0;
  std::uint64_t rejected = 0;
  std::uint64_t duplicates = 0;
  std::uint64_t resent = 0;  ///< Dropped by the source's `dedup`, or as a redelivered change.
  /// The furthest that a late record was behind the greatest time before it in its partition and slice.
  Duration greatest_disorder{0};
  /// The `where` filters that some record has passed, by index: first the features', then the triggers'.
  std::set<std::size_t> matched_filters;

  RecordCounts& operator+=(const RecordCounts& more) {
    used += more.used;
    late += more.late;
    rejected += more.rejected;
    duplicates += more.duplicates;
    resent += more.resent;
    greatest_disorder = std::max(greatest_disorder, more.greatest_disorder);
    matched_filters.insert(more.matched_filters.begin(), more.matched_filters.end());
    return *this;
  }
};

/// A record that could not be used.
struct Reject {
  Position position;
  std::string reason;
};

/// A watermark source's report on one chunk. It doubles as the chunk's Credit, so the reader gets it only
/// once every row and trigger of the chunk has reached its actor.
struct ChunkReceipt {
  static constexpr std::size_t max_rejects = 5;

  std::size_t source = 0;
  std::size_t partition = 0;
  std::uint64_t sequence = 0;  ///< The chunk's number within its partition.
  std::shared_ptr<const Progress> progress;
  EventTime greatest;  ///< The greatest record time that the partition has had.
  /// While old triggers are decided again: the greatest time before the next of them.
  EventTime redecided_until = EventTime::max();
  bool has_used_records = false;  ///< The partition has had a usable record, in this run or an earlier one.
  bool has_records = false;       ///< The chunk had any, usable or not.
  RecordCounts counts;
  std::vector<Reject> first_rejects;
  std::uint64_t broken_promises = 0;  ///< Its records that came later than `max_delay` allows.
};

/// What travels with some records of a partition. A delivery without records still carries it.
struct DeliveryContext {
  ReaderState reader;
  ArrivalTime read_at;
  ArrivalTime date;  ///< The calendar time that `max_ahead` compares with, for records without an `arrival`.
  /// For each feature of the pipeline, the oldest time at which it can still be read.
  std::vector<EventTime> horizons;
  std::shared_ptr<ChunkReceipt> receipt;
  EventTime promised;  ///< The watermark that `max_delay` gives the partition after these records.
  Duration paused{0};  ///< How long the node did not look for input just before `read_at`, if that was long.
};

/// A chunk on its way to be decoded.
struct ChunkDelivery {
  Chunk chunk;
  DeliveryContext context;
};

}  // namespace tidegate
