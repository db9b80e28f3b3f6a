#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <deque>
#include <span>
#include <vector>

#include "messages/rows.hpp"
#include "storage/history/cold_run.hpp"

namespace tidegate {

/// The rows that have come since a history last wrote to disk, packed as they will be there.
class FreshRows {
 public:
  void add(const RowView& row);

  bool empty() const { return places_.empty(); }
  std::size_t size() const { return places_.size(); }
  std::size_t keys() const { return newest_of_.size(); }
  EventTime newest() const { return newest_; }
  /// About what a row takes here beyond its texts.
  static constexpr std::size_t row_overhead = 56;

  void prefetch(std::uint32_t order) const { newest_of_.prefetch(order); }
  /// Appends the entries of this order, oldest first.
  void read(std::uint32_t order, Bytes& out) const;
  /// The rows' numbers, by their order and then oldest first.
  std::vector<std::uint32_t> sorted() const;
  ColdEntry entry(std::uint32_t number) const;
  /// For a pass over `sorted`: fetches the rows that follow the first of these.
  void prefetch_after(std::span<const std::uint32_t> numbers) const;

 private:
  static constexpr std::uint32_t no_row = ~std::uint32_t{0};

  struct Place {
    std::uint32_t order;
    std::uint32_t earlier;  ///< The last row before it that has its order.
    std::uint32_t block;
    std::uint32_t offset;
  };

  std::vector<Bytes> blocks_;
  std::deque<Place> places_;
  absl::flat_hash_map<std::uint32_t, std::uint32_t> newest_of_;  ///< By order.
  EventTime newest_;
  Bytes spare_;
};

}  // namespace tidegate
