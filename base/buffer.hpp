#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

namespace tidegate {

/// An array of plain values. Unlike std::vector it does not clear the room that it makes, so a column costs
/// one pass and not two.
template <class Item>
class Buffer {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  Buffer() = default;
  /// The items have no values yet.
  explicit Buffer(std::size_t size) { resize(size); }
  Buffer(std::size_t size, Item value) : Buffer(size) { std::fill_n(items_, size, value); }
  Buffer(const Buffer& other) : Buffer(other.size()) { std::copy_n(other.items_, size_, items_); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() { std::free(items_); }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Item* data() { return items_; }
  const Item* data() const { return items_; }
  Item* begin() { return items_; }
  Item* end() { return items_ + size_; }
  const Item* begin() const { return items_; }
  const Item* end() const { return items_ + size_; }
  Item& operator[](std::size_t index) { return items_[index]; }
  const Item& operator[](std::size_t index) const { return items_[index]; }
  const Item& back() const { return items_[size_ - 1]; }

  void reserve(std::size_t count) {
    if (count > capacity_) grow(count);
  }
  /// New items have no values yet.
  void resize(std::size_t size) {
    reserve(size);
    size_ = static_cast<std::uint32_t>(size);
  }
  void push_back(Item item) {
    if (size_ == capacity_) grow(std::size_t{size_} + 1);
    items_[size_++] = item;
  }
  void clear() { size_ = 0; }

 private:
  void swap(Buffer& other) noexcept {
    std::swap(items_, other.items_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  [[gnu::noinline]] void grow(std::size_t needed) {
    const std::size_t capacity = std::max(needed, 2 * std::size_t{capacity_});
    void* grown = capacity <= UINT32_MAX ? std::realloc(items_, capacity * sizeof(Item)) : nullptr;
    if (grown == nullptr) throw std::bad_alloc();
    items_ = static_cast<Item*>(grown);
    capacity_ = static_cast<std::uint32_t>(capacity);
  }

  Item* items_ = nullptr;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = 0;
};

/// A selection vector: the numbers of the rows of a batch that a step works on, in order.
using Selection = Buffer<std::uint32_t>;
using SelectionView = std::span<const std::uint32_t>;

template <class Item>
Buffer<Item> gather(const Buffer<Item>& items, SelectionView rows) {
  Buffer<Item> gathered(rows.size());
  for (std::size_t at = 0; at < rows.size(); ++at) gathered[at] = items[rows[at]];
  return gathered;
}

inline Selection select_all(std::size_t rows) {
  Selection all(rows);
  for (std::uint32_t row = 0; row < rows; ++row) all[row] = row;
  return all;
}

}  // namespace tidegate
