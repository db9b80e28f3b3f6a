#include "storage/history/fresh_rows.hpp"

#include "base/prefetch.hpp"
#include "storage/checkpoint/row_codec.hpp"
#include "storage/history/run_order.hpp"

namespace tidegate {

void FreshRows::add(const RowView& row) {
  constexpr std::size_t block_bytes = std::size_t{31} << 10U;
  if (blocks_.empty() || blocks_.back().size() >= block_bytes) {
    const bool is_busy = !blocks_.empty();
    blocks_.emplace_back().room(is_busy ? block_bytes + 512 : 0);
  }
  const std::uint32_t order = run_order(row.hash);
  std::uint32_t& newest = newest_of_.try_emplace(order, no_row).first->second;
  places_.push_back({order, std::exchange(newest, static_cast<std::uint32_t>(places_.size())),
                     static_cast<std::uint32_t>(blocks_.size() - 1),
                     static_cast<std::uint32_t>(blocks_.back().size())});
  spare_.clear();
  RowEncoder().append(spare_, row);
  ColdEntry{order, spare_.view()}.append_to(blocks_.back());
  newest_ = std::max(newest_, row.stamp.visible);
}

ColdEntry FreshRows::entry(std::uint32_t number) const {
  const Place& place = places_[number];
  std::string_view rest = blocks_[place.block].view().substr(place.offset);
  return ColdEntry::take(rest);
}

void FreshRows::prefetch_after(std::span<const std::uint32_t> numbers) const {
  if (numbers.size() <= 2 * prefetch_distance) return;
  prefetch_line(&places_[numbers[2 * prefetch_distance]]);
  const Place& place = places_[numbers[prefetch_distance]];
  prefetch_lines<2>(blocks_[place.block].data() + place.offset);
}

void FreshRows::read(std::uint32_t order, Bytes& out) const {
  const auto found = newest_of_.find(order);
  if (found == newest_of_.end()) return;
  absl::InlinedVector<std::uint32_t, 16> numbers;
  for (std::uint32_t number = found->second; number != no_row; number = places_[number].earlier)
    numbers.push_back(number);
  std::for_each(numbers.rbegin(), numbers.rend(),
                [&](std::uint32_t number) { entry(number).append_to(out); });
}

std::vector<std::uint32_t> FreshRows::sorted() const {
  std::vector<std::uint64_t> keyed;
  keyed.reserve(places_.size());
  for (const Place& place : places_) keyed.push_back(std::uint64_t{place.order} << 32U | keyed.size());
  std::ranges::sort(keyed);
  return {keyed.begin(), keyed.end()};
}

}  // namespace tidegate
