#pragma once

#include <deque>
#include <string>

#include "base/time.hpp"
#include "messages/output_batch.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

/// Holds a published feature's records from when they are made until they are passed on as notifications. A
/// checkpoint saves what is still queued, so it need not wait for the store. It does no I/O and has no lock.
class WriteQueue {
 public:
  struct Entry {
    OutputBatch records;
    bool is_stored = false;  ///< The store holds these records already, so they only have to be notified.
    ArrivalTime queued_at;   ///< By the node's clock; minus infinity if that is not known.
  };
  /// The oldest entries that the store has not acknowledged.
  struct Batch {
    std::size_t entries = 0;
    OutputBatch records;  ///< The records of those entries that are not stored yet.
  };

  explicit WriteQueue(const std::string& feature) : stream_(stream::name(stream::published, 2, feature)) {}

  void push(Entry entry);
  Batch next_batch() const;
  void acknowledge(const Batch& batch) { acknowledged_ += batch.entries; }
  /// Removes the acknowledged entries, and returns their records.
  OutputBatch take_acknowledged();

  bool empty() const { return entries_.empty(); }
  bool has_unacknowledged() const { return acknowledged_ < entries_.size(); }
  /// Roughly the memory that the queue takes.
  std::size_t bytes() const { return bytes_; }
  /// When the oldest entry was queued; infinite if there is none.
  ArrivalTime waiting_since() const { return empty() ? ArrivalTime::max() : entries_.front().queued_at; }

  void save(Snapshot& snapshot);
  /// Throws a Failure if the stream is damaged.
  void restore(const SavedState& saved);

 private:
  void pop();

  std::string stream_;
  std::deque<Entry> entries_;
  std::size_t acknowledged_ = 0;  ///< How many of the first entries the store has acknowledged.
  std::size_t bytes_ = 0;
  std::size_t saved_ = 0;        ///< How many of the first entries are in the saved stream.
  std::size_t newly_taken_ = 0;  ///< How many entries of the stream have been taken since the last `save`.
  std::size_t taken_bytes_ = 0;  ///< The size of all entries of the stream that have been taken.
};

}  // namespace tidegate
