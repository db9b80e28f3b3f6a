#include "storage/history/fresh_rows.hpp"

#include <absl/container/inlined_vector.h>
#include <array>
#include <numeric>

#include "base/prefetch.hpp"
#include "storage/checkpoint/row_codec.hpp"
#include "storage/history/run_order.hpp"

namespace tidegate {

void FreshRows::add(const RowView& row) {
  constexpr std::size_t block_bytes = (std::size_t{1} << offset_bits) - 1024;
  if (blocks_.empty() || blocks_.back().size() >= block_bytes) {
    const bool is_busy = !blocks_.empty();
    newest_through_.push_back(newest());
    blocks_.emplace_back().room(is_busy ? block_bytes + 512 : 0);
    ensure(blocks_.size() < nowhere >> offset_bits, "fresh rows have outgrown their places");
  }
  Bytes& block = blocks_.back();
  const std::uint32_t order = run_order(row.hash);
  const auto place = static_cast<std::uint32_t>((blocks_.size() - 1) << offset_bits | block.size());
  const std::uint32_t earlier = std::exchange(newest_of_.try_emplace(order, nowhere).first->second, place);
  block.commit(store(block.room(sizeof earlier), earlier));
  spare_.clear();
  RowEncoder().append(spare_, row);
  ColdEntry{order, spare_.view()}.append_to(block);
  newest_through_.back() = std::max(newest_through_.back(), row.stamp.visible);
  ++size_;
}

void FreshRows::prefetch_entry(std::uint32_t order) const {
  if (const auto found = newest_of_.find(order); found != newest_of_.end())
    prefetch_lines<2>(address_of(found->second));
}

void FreshRows::prefetch_after(std::span<const std::uint32_t> places) const {
  if (places.size() > prefetch_distance) prefetch_lines<2>(address_of(places[prefetch_distance]));
}

void FreshRows::read(std::uint32_t order, Bytes& out) const {
  absl::InlinedVector<ColdEntry, 16> entries;
  all_of(order, EventTime::min(), [&](const ColdEntry& one) {
    entries.push_back(one);
    return true;
  });
  std::for_each(entries.rbegin(), entries.rend(), [&](const ColdEntry& one) { one.append_to(out); });
}

std::vector<std::uint32_t> FreshRows::sorted() const {
  std::vector<std::uint64_t> keyed;
  keyed.reserve(size_);
  for (std::size_t block = 0; block < blocks_.size(); ++block) {
    for (std::string_view rest = blocks_[block].view(); !rest.empty();) {
      const std::uint64_t place = block << offset_bits | (blocks_[block].size() - rest.size());
      rest.remove_prefix(sizeof(std::uint32_t));
      keyed.push_back(std::uint64_t{ColdEntry::take(rest).order} << 32U | place);
    }
  }
  // A radix sort, which keeps the rows of one order as they came.
  std::vector<std::uint64_t> spare(keyed.size());
  for (unsigned shift = 32; shift < 64; shift += 8) {
    std::array<std::uint32_t, 257> starts{};
    for (const std::uint64_t one : keyed) ++starts[(one >> shift & 255U) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const std::uint64_t one : keyed) spare[starts[one >> shift & 255U]++] = one;
    keyed.swap(spare);
  }
  spare = std::vector<std::uint64_t>();
  return {keyed.begin(), keyed.end()};
}

}  // namespace tidegate
