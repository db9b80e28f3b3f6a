#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "messages/keys.hpp"
#include "storage/packed_rows.hpp"

namespace tidegate {

/// Copies the rows of chosen slices as sources make them, for views that are kept beside the live one.
/// Any thread may `copy`; the rest is for the driving thread, while no actor runs.
class RowTap {
 public:
  /// A source without slices has one, with an empty name.
  void open(std::size_t feature, const std::string& slice, bool sliced) {
    taps_[feature][slice].sliced = sliced;
  }

  void close(std::size_t feature, const std::string& slice) {
    taps_[feature].erase(slice);
    if (taps_[feature].empty()) taps_.erase(feature);
  }

  PackedRows take(std::size_t feature, const std::string& slice) {
    return std::exchange(taps_.at(feature).at(slice).rows, {});
  }

  void copy(std::size_t feature, const std::vector<RowBatch>& batches) {
    const auto open = taps_.find(feature);
    if (open == taps_.end()) return;
    const std::lock_guard lock(mutex_);
    for (auto& [slice, tap] : open->second) {
      for (const RowBatch& batch : batches) {
        for (const Row& given : batch.rows) {
          const RowView row = batch.view(given);
          if (row.stamp.op == Op::truncate || slice_of(row.key, tap.sliced) == slice) tap.rows.add(row);
        }
      }
    }
  }

 private:
  struct Tap {
    bool sliced = false;
    PackedRows rows;
  };

  std::mutex mutex_;
  std::map<std::size_t, std::map<std::string, Tap>> taps_;
};

}  // namespace tidegate
