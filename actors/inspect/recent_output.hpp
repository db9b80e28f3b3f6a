#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"
#include "messages/output_batch.hpp"

namespace tidegate {

struct AdminResponse;

/// Keeps the last lines of each output, for `tap` and `why`, and the last checkpoints, in bounded memory. A
/// node has one only if it serves admin requests. Any thread may use it.
class RecentOutput {
 public:
  void append(SharedOutput records);
  /// Drops the lines that it keeps, as `missed_bytes` then shows.
  void forget_lines();
  void record_checkpoint(std::uint64_t number, ArrivalTime taken_at, Duration took, std::size_t bytes);

  struct Page {
    std::vector<std::string> lines;
    std::uint64_t cursor = 0;  ///< Where the next page starts; never 0.
    std::uint64_t missed_bytes = 0;
  };
  /// Returns at most `limit` lines from `cursor` on, or the last lines if `cursor` is 0.
  Page read(std::size_t output, std::uint64_t cursor, std::size_t limit) const;
  struct Found {
    OutputBatch::Label label;  ///< Its spans point into a batch that may be gone.
    std::string line;
    std::string fields;  ///< The text of the label's `fields`.
  };
  /// Returns the last `limit` records with this id, which is key text, the newest first.
  std::vector<Found> find(std::size_t output, std::string_view id, std::size_t limit) const;
  void add_checkpoints(AdminResponse& response) const;

 private:
  struct Block {
    std::uint64_t start;  ///< The cursor of the block's first byte.
    SharedOutput records;
  };
  struct Output {
    std::deque<Block> blocks;
    std::uint64_t end = 1;
    std::size_t weight = 0;
  };
  struct Checkpoint {
    std::uint64_t number;
    ArrivalTime taken_at;
    Duration took;
    std::size_t bytes;
  };

  /// Readers work on a copy of the list of blocks, so that the sink never waits for a search.
  Output copy_of(std::size_t output) const;

  mutable std::mutex mutex_;
  std::map<std::size_t, Output> outputs_;
  std::deque<Checkpoint> checkpoints_;
  std::uint64_t checkpoint_count_ = 0;
  Duration checkpoint_time_{0};
};

}  // namespace tidegate
