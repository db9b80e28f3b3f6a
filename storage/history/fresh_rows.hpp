#pragma once

#include <absl/container/flat_hash_map.h>
#include <span>
#include <vector>

#include "messages/rows.hpp"
#include "storage/history/cold_run.hpp"

namespace tidegate {

/// The rows that have come since a history last wrote to disk, packed as they will be there.
class FreshRows {
 public:
  void add(const RowView& row);

  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  std::size_t keys() const { return newest_of_.size(); }
  EventTime newest() const { return empty() ? EventTime::min() : newest_through_.back(); }
  /// About what a row takes here beyond its texts.
  static constexpr std::size_t row_overhead = 42;

  // Call `prefetch` some time before `prefetch_entry`, which reads what that has fetched.
  void prefetch(std::uint32_t order) const { newest_of_.prefetch(order); }
  void prefetch_entry(std::uint32_t order) const;
  /// Visits the entries of this order, newest first, while `visit` returns true. Returns whether it always
  /// did. It may leave out entries that were visible before `since`, which `visit` may raise.
  template <class Visit>
  bool all_of(std::uint32_t order, const EventTime& since, Visit visit) const {
    const auto found = newest_of_.find(order);
    for (std::uint32_t place = found == newest_of_.end() ? nowhere : found->second;
         place != nowhere && newest_through_[place >> offset_bits] >= since;
         place = load<std::uint32_t>(address_of(place))) {
      if (!visit(entry(place))) return false;
    }
    return true;
  }
  /// Appends the entries of this order, oldest first.
  void read(std::uint32_t order, Bytes& out) const;
  /// The rows' places, by their order and then oldest first.
  std::vector<std::uint32_t> sorted() const;
  ColdEntry entry(std::uint32_t place) const {
    std::string_view rest = blocks_[place >> offset_bits].view().substr(offset_of(place) + sizeof place);
    return ColdEntry::take(rest);
  }
  /// For a pass over `sorted`: fetches a row that follows the first of these.
  void prefetch_after(std::span<const std::uint32_t> places) const;

 private:
  // A place is a block's number and an offset. There lies the place of the last row before it that has its
  // order, and then its entry.
  static constexpr unsigned offset_bits = 15;
  static constexpr std::uint32_t nowhere = ~std::uint32_t{0};

  static std::size_t offset_of(std::uint32_t place) { return place & ((1U << offset_bits) - 1); }
  const char* address_of(std::uint32_t place) const {
    return blocks_[place >> offset_bits].data() + offset_of(place);
  }

  std::vector<Bytes> blocks_;
  std::vector<EventTime> newest_through_;  ///< For each block, the latest visible time in it or before it.
  absl::flat_hash_map<std::uint32_t, std::uint32_t> newest_of_;  ///< Places, by order.
  std::size_t size_ = 0;
  Bytes spare_;
};

}  // namespace tidegate
