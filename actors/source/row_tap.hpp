#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "actors/source/source_partition.hpp"
#include "base/keys.hpp"
#include "storage/history/packed_rows.hpp"

namespace tidegate {

/// Changes the rows that a chunk has given its source's row sets. Any thread may call it.
class RowFilter {
 public:
  virtual ~RowFilter() = default;
  virtual void apply(std::size_t partition, const SourceBatch& records,
                     std::vector<RoutedChunk::Rows>& rows) = 0;
  // In a cluster, `apply` has two halves: one for the task that reads a record, and one for the task that
  // gets its row.
  virtual void apply_at_source(std::size_t partition, const SourceBatch& records,
                               std::vector<RoutedChunk::Rows>& rows) = 0;
  virtual void apply_on_arrival(RowBatch& batch) = 0;
};

/// Where repairs see rows as sources make them. It copies those of chosen slices, for views that are kept
/// beside the live one, and then filters what the live one gets.
/// Any thread may `pass`; the rest is for the driving thread, while no actor runs.
class RowTap {
 public:
  /// A source without slices has one, with an empty name.
  void open(std::size_t row_set, const std::string& slice, bool sliced) {
    taps_[row_set][slice].sliced = sliced;
  }

  void close(std::size_t row_set, const std::string& slice) {
    taps_[row_set].erase(slice);
    if (taps_[row_set].empty()) taps_.erase(row_set);
  }

  PackedRows take(std::size_t row_set, const std::string& slice) {
    return std::exchange(taps_.at(row_set).at(slice).rows, {});
  }

  /// Null removes the slice's filter.
  void set_filter(std::size_t source, const std::string& slice, std::shared_ptr<RowFilter> filter) {
    filters_[source].erase(slice);
    if (filter) filters_[source].emplace(slice, std::move(filter));
  }

  void pass(std::size_t source, std::size_t partition, const SourceBatch& records,
            std::vector<RoutedChunk::Rows>& rows) {
    for (const auto& [row_set, batches] : rows) copy(row_set, batches);
    for_each_filter(source, [&](RowFilter& filter) { filter.apply(partition, records, rows); });
  }

  // A task of a cluster calls these two instead, since it repairs its own keys, wherever they are read.
  void send(std::size_t source, std::size_t partition, const SourceBatch& records,
            std::vector<RoutedChunk::Rows>& rows) {
    for_each_filter(source, [&](RowFilter& filter) { filter.apply_at_source(partition, records, rows); });
  }
  /// `is_filtered` says that the rows come from another task's table stage.
  void receive(std::size_t source, RowBatch& batch, bool is_filtered) {
    copy(batch.row_set, {&batch, 1});
    if (!is_filtered) for_each_filter(source, [&](RowFilter& filter) { filter.apply_on_arrival(batch); });
  }

 private:
  template <class Visit>
  void for_each_filter(std::size_t source, Visit visit) {
    const auto filters = filters_.find(source);
    if (filters == filters_.end()) return;
    for (const auto& [slice, filter] : filters->second) visit(*filter);
  }

  void copy(std::size_t row_set, std::span<const RowBatch> batches) {
    const auto open = taps_.find(row_set);
    if (open == taps_.end()) return;
    const std::lock_guard lock(mutex_);
    for (const RowBatch& batch : batches) {
      batch.for_each([&](const RowView& row) {
        for (auto& [slice, tap] : open->second) {
          if (row.stamp.op == Op::truncate || slice_of(row.key, tap.sliced) == slice) tap.rows.add(row);
        }
      });
    }
  }

  struct Tap {
    bool sliced = false;
    PackedRows rows;
  };

  std::mutex mutex_;
  std::map<std::size_t, std::map<std::string, Tap>> taps_;
  std::map<std::size_t, std::map<std::string, std::shared_ptr<RowFilter>>> filters_;
};

}  // namespace tidegate
