#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <vector>

namespace tidegate {

/// Where a key stands in a sorted run of the state. These bits choose no shard, and a hash table only by its
/// lowest, so a run that is read back in order spreads evenly over one.
constexpr std::uint32_t run_order(std::uint64_t hash) {
  return static_cast<std::uint32_t>(hash);
}

/// Sorts pairs of a hash and anything else. Hashes are even, so one counting pass nearly does it.
template <class Item>
void sort_for_run(std::vector<std::pair<std::uint64_t, Item>>& items) {
  const auto shift = static_cast<unsigned>(32 - std::min<std::size_t>(std::bit_width(items.size() / 4), 24));
  const auto bucket_of = [shift](const auto& item) { return std::uint64_t{run_order(item.first)} >> shift; };
  std::vector<std::uint32_t> ends((std::size_t{1} << (32 - shift)) + 1);
  for (const auto& item : items) ++ends[bucket_of(item) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<std::pair<std::uint64_t, Item>> sorted(items.size());
  for (const auto& item : items) sorted[ends[bucket_of(item)]++] = item;
  auto begin = sorted.begin();
  for (const std::uint32_t end : ends) {
    std::sort(begin, sorted.begin() + end, [](const auto& one, const auto& other) {
      return run_order(one.first) < run_order(other.first);
    });
    begin = sorted.begin() + end;
  }
  items = std::move(sorted);
}

}  // namespace tidegate
