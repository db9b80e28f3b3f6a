#include "storage/aggregate/row_block.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <new>

#include "base/failure.hpp"
#include "base/fast_text.hpp"

namespace tidegate {
namespace {

constexpr std::size_t largest = std::numeric_limits<std::uint32_t>::max();

/// The allocator would round it up anyway.
std::size_t rounded_up(std::size_t size) {
  constexpr std::size_t step = 32;
  return std::min(largest, (size + step - 1) / step * step);
}

}  // namespace

RowBlock::RowBlock(std::string_view key, std::size_t row_size, std::size_t rows) {
  const std::size_t capacity = rounded_up(marks_offset(key.size()) + rows * (sizeof(Mark) + row_size));
  allocate(capacity);
  const auto end = static_cast<std::uint32_t>(capacity);
  *header_ = {end, end, 0, static_cast<std::uint32_t>(key.size()), {}};
  copy_text(start() + sizeof(Header), key);
}

void RowBlock::allocate(std::size_t capacity) {
  header_.reset(static_cast<Header*>(std::malloc(capacity)));
  if (!header_) throw std::bad_alloc();
}

std::size_t RowBlock::used() const {
  std::size_t size = marks_end();
  for (const Mark& mark : marks()) size += mark.size;
  return size;
}

void RowBlock::lay_rows(const char* from) {
  std::uint32_t begin = header_->capacity;
  for (Mark& mark : marks()) {
    begin -= mark.size;
    copy_text(start() + begin, {from + mark.offset, mark.size});
    mark.offset = begin;
  }
  header_->rows_begin = begin;
}

void RowBlock::move_to(std::size_t capacity) {
  const RowBlock old = std::move(*this);
  allocate(capacity);
  std::memcpy(start(), old.start(), old.marks_end());
  header_->capacity = static_cast<std::uint32_t>(capacity);
  lay_rows(old.start());
}

void RowBlock::make_room(std::size_t row_size) {
  const std::size_t needed = used() + sizeof(Mark) + row_size;
  if (needed > largest) throw Failure("one key has more than 4 GiB of rows that may still be read");
  // Each move has to be paid for by the rows that then fit.
  const std::size_t plenty = header_->count < 4 ? needed : needed + needed / 4;
  if (plenty > capacity()) return move_to(rounded_up(header_->count < 2 ? needed : needed + needed / 2));
  std::array<char, 1024> copy;
  if (capacity() > copy.size()) return move_to(capacity());
  const std::size_t begin = header_->rows_begin;
  std::memcpy(copy.data() + begin, start() + begin, capacity() - begin);
  lay_rows(copy.data());
}

void RowBlock::drop(std::size_t first, std::size_t count) {
  if (count == 0) return;
  const std::span<Mark> all = marks().subspan(first);
  std::copy(all.begin() + static_cast<std::ptrdiff_t>(count), all.end(), all.begin());
  header_->count -= static_cast<std::uint32_t>(count);
}

void RowBlock::shrink() {
  if (capacity() <= small_size) return;
  const std::size_t size = used();
  if (header_->count <= 1 ? 3 * size < 2 * capacity() : 4 * size < capacity())
    move_to(rounded_up(size + std::max(cache_line, header_->count <= 1 ? 0 : size / 2)));
}

}  // namespace tidegate
