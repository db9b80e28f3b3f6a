#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

#include "base/failure.hpp"

namespace tidegate {

/// A multiset that tells ranks in logarithmic time. Its items lie sorted in pages, whose sizes are summed in
/// a Fenwick tree.
template <class Item>
class RankedSet {
 public:
  void insert(const Item& item) {
    if (pages_.empty()) {
      pages_.push_back({item});
      return recount();
    }
    const std::size_t number = std::min(first_page_reaching(item), pages_.size() - 1);
    Page& page = pages_[number];
    page.insert(std::upper_bound(page.begin(), page.end(), item), item);
    if (page.size() <= max_page_size) return count(number, 1);
    Page later(page.begin() + max_page_size / 2, page.end());
    page.resize(max_page_size / 2);
    page.shrink_to_fit();
    pages_.insert(pages_.begin() + static_cast<std::ptrdiff_t>(number + 1), std::move(later));
    recount();
  }

  /// Removes one such item, which must be there.
  void erase(const Item& item) {
    const std::size_t number = first_page_reaching(item);
    ensure(number < pages_.size(), "a ranked item is missing");
    Page& page = pages_[number];
    // The last of equal items has the fewest behind it to move.
    page.erase(std::upper_bound(page.begin(), page.end(), item) - 1);
    if (!page.empty()) return count(number, -1);
    pages_.erase(pages_.begin() + static_cast<std::ptrdiff_t>(number));
    recount();
  }

  /// How many items there are before the first for which `holds` is false.
  template <class Predicate>
  std::size_t count_while(Predicate holds) const {
    const std::size_t number = pages_while(holds);
    std::ptrdiff_t total = 0;
    for (std::size_t node = number; node > 0; node &= node - 1) total += sums_[node - 1];
    if (number < pages_.size()) {
      const Page& page = pages_[number];
      total += std::partition_point(page.begin(), page.end(), holds) - page.begin();
    }
    return static_cast<std::size_t>(total);
  }

  /// The item that has `rank` others before it, of which there must be as many.
  const Item& at(std::size_t rank) const {
    std::size_t page = 0;
    for (std::size_t step = std::bit_floor(sums_.size()); step > 0; step /= 2) {
      if (page + step > sums_.size() || static_cast<std::size_t>(sums_[page + step - 1]) > rank) continue;
      page += step;
      rank -= static_cast<std::size_t>(sums_[page - 1]);
    }
    return pages_[page][rank];
  }

 private:
  using Page = std::vector<Item>;
  static constexpr std::size_t max_page_size = 512;

  template <class Predicate>
  std::size_t pages_while(Predicate holds) const {
    const auto holds_for_all = [&](const Page& page) { return holds(page.back()); };
    return static_cast<std::size_t>(std::partition_point(pages_.begin(), pages_.end(), holds_for_all) -
                                    pages_.begin());
  }
  std::size_t first_page_reaching(const Item& item) const {
    return pages_while([&](const Item& other) { return other < item; });
  }
  void count(std::size_t page, std::ptrdiff_t change) {
    for (; page < sums_.size(); page |= page + 1) sums_[page] += change;
  }
  void recount() {
    sums_.assign(pages_.size(), 0);
    for (std::size_t page = 0; page < pages_.size(); ++page) {
      sums_[page] += static_cast<std::ptrdiff_t>(pages_[page].size());
      if (const std::size_t parent = page | (page + 1); parent < sums_.size()) sums_[parent] += sums_[page];
    }
  }

  std::vector<Page> pages_;  ///< None is empty.
  std::vector<std::ptrdiff_t> sums_;
};

}  // namespace tidegate
