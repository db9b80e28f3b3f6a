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

struct RecordCounts {
  std::uint64_t used = 0;
  std::uint64_t late = 0;
  std::uint64_t rejected = 0;
  std::uint64_t duplicates = 0;
  std::uint64_t resent = 0;  ///< Dropped by the source's `dedup`, or as a redelivered change.
  /// The most by which a late record trailed the greatest time before it in its partition and slice.
  Duration greatest_disorder{0};
  /// The features, and after them the triggers, whose `where` a record has passed, by their numbers.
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

struct Reject {
  Position position;
  std::string reason;
};

/// What a watermark source made of a chunk. It is the chunk's Credit, so its reader sees it only when
/// every row and trigger has arrived where it belongs.
struct ChunkReceipt {
  static constexpr std::size_t max_rejects = 5;

  std::size_t source = 0;
  std::uint64_t sequence = 0;  ///< Among its partition's chunks.
  std::shared_ptr<const Progress> progress;
  EventTime greatest;             ///< The greatest record time that the partition has had.
  bool has_used_records = false;  ///< In this run or an earlier one.
  RecordCounts counts;
  std::vector<Reject> first_rejects;
};

/// A chunk on its way to its watermark source. Without records it still carries the reader's news.
struct ChunkDelivery {
  Chunk chunk;
  ReaderState reader;
  ArrivalTime read_at;
  ArrivalTime date;                 ///< For `max_ahead`, where records have no arrival.
  std::vector<EventTime> horizons;  ///< For each feature of the pipeline.
  std::shared_ptr<ChunkReceipt> receipt;
};

}  // namespace tidegate
