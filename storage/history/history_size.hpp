#pragma once

#include <cstdint>

#include "plan/topology.hpp"

namespace tidegate {

/// Estimates the memory of a row set's histories from their counts, which costs their inner loops nothing.
class HistorySize {
 public:
  explicit HistorySize(const RowSet& rows) : shape_(rows.layout.shape), columns_(rows.columns.size()) {}

  /// `bytes` is that of their keys and payloads together.
  void note(std::uint64_t rows, std::uint64_t bytes) {
    rows_ += rows;
    bytes_ += bytes;
  }
  /// The mean size of a row's key and payload together.
  std::uint64_t text_bytes() const { return bytes_ / std::max<std::uint64_t>(rows_, 1); }

  std::uint64_t of(std::uint64_t keys, std::uint64_t rows) const {
    // A key has a slot and a header, and room for a row that has yet to come.
    if (shape_ == HistoryShape::latest) return keys * (80 + text_bytes()) + rows * (32 + text_bytes());
    if (shape_ == HistoryShape::window) return keys * 112 + rows * (24 + 8 * columns_ + text_bytes() / 2);
    return keys * 320 + rows * (256 + text_bytes());
  }

 private:
  HistoryShape shape_;
  std::uint64_t columns_;
  std::uint64_t rows_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace tidegate
