#include "storage/history/window_block.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <vector>

namespace tidegate {
namespace {

constexpr std::size_t max_window_block = std::numeric_limits<std::uint32_t>::max() / 32 * 32;

/// The allocator would round it up anyway.
std::size_t block_size_for(std::size_t size) {
  return std::min(max_window_block, (size + 31) / 32 * 32);
}

}  // namespace

WindowBlock::WindowBlock(std::string_view key, std::size_t cells, std::size_t heap_bytes) {
  const std::size_t row_words = fixed_words + cells;
  const std::size_t capacity =
      block_size_for(rows_offset(key.size()) + 2 * row_words * sizeof(std::uint64_t) + heap_bytes);
  allocate(capacity);
  const auto size = static_cast<std::uint32_t>(capacity);
  *header_ = {
      size, size, 0, 0, 0, static_cast<std::uint32_t>(key.size()), static_cast<std::uint32_t>(row_words), 0};
  copy_text(start() + sizeof(Header), key);
}

void WindowBlock::allocate(std::size_t capacity) {
  header_.reset(static_cast<Header*>(std::malloc(capacity)));
  if (!header_) throw std::bad_alloc();
}

bool WindowBlock::fits_word(const Stamp& stamp) {
  return stamp.partition < integer_tag && stamp.position.value >= -1 &&
         stamp.position.value < Totals::integer_limit;
}

Value WindowBlock::value_of(std::uint64_t word) const {
  const std::uint64_t tag = word >> tag_shift;
  if (tag == integer_tag) return Value::of_integer(integer_of(word));
  if (tag == kind_tag) return {static_cast<ValueKind>(word)};
  if (tag != heap_tag) return {ValueKind::real, word};
  const char* cursor = start() + static_cast<std::uint32_t>(word);
  return read_cell(cursor);
}

std::uint64_t WindowBlock::put_in_heap(std::string_view packed) {
  header_->heap_begin -= static_cast<std::uint32_t>(packed.size());
  copy_text(start() + header_->heap_begin, packed);
  return heap_tag << tag_shift | header_->heap_begin;
}

std::uint64_t WindowBlock::word_of(const Value& cell, std::string_view packed) {
  if (cell.kind == ValueKind::integer) return integer_tag << tag_shift | (cell.bits << 16U >> 16U);
  if (cell.kind == ValueKind::real) return cell.bits;
  return is_span(cell.kind) ? put_in_heap(packed)
                            : kind_tag << tag_shift | static_cast<std::uint64_t>(cell.kind);
}

Stamp WindowBlock::stamp(std::size_t row) const {
  Stamp stamp{time(row), time(row)};
  const std::uint64_t place = words(row)[1];
  if (place >> tag_shift != heap_tag) {
    stamp.partition = static_cast<std::uint32_t>(place >> tag_shift);
    stamp.position = {integer_of(place)};
    return stamp;
  }
  const char* const wide = value_of(place).text.data();
  stamp.partition = load<std::uint32_t>(wide);
  stamp.position = load<Position>(wide + sizeof stamp.partition);
  return stamp;
}

void WindowBlock::append_cells(std::size_t row, Bytes& out) const {
  for (std::size_t column = 0; column + fixed_words < header_->row_words; ++column)
    append_cell(out, cell(row, column));
}

std::size_t WindowBlock::first_from(EventTime from) const {
  std::size_t low = first();
  if (low == sorted_end() || time(low) >= from) return low;
  std::size_t count = 4;
  for (; low + count < sorted_end() && time(low + count) < from; count *= 4) low += count;
  // The row at `low` is too early. Without branches, which would be guessed wrong every other time.
  for (count = std::min(count, sorted_end() - low); count > 1; count -= count / 2)
    low += time(low + count / 2).nanos < from.nanos ? count / 2 : 0;
  return low + 1;
}

std::size_t WindowBlock::end_through(EventTime last) const {
  std::size_t high = sorted_end();
  if (high == first() || time(high - 1) <= last) return high;
  --high;
  std::size_t count = 4;
  for (; high >= first() + count && time(high - count) > last; count *= 4) high -= count;
  // The row at `high` is too late.
  for (count = std::min(count, high - first() + 1); count > 1; count -= count / 2)
    high -= time(high - count / 2).nanos > last.nanos ? count / 2 : 0;
  return high;
}

void WindowBlock::add_to(Totals& totals, std::size_t column, std::size_t begin, std::size_t end) const {
  // This is a window's innermost loop, so it keeps the totals of integers in registers.
  std::int64_t count = 0;
  std::int64_t sum = 0;
  std::int64_t least = Totals::integer_limit;
  std::int64_t greatest = -Totals::integer_limit;
  const std::size_t step = header_->row_words;
  const std::uint64_t* word = words(begin) + fixed_words + column;
  for (std::size_t left = end - begin; left > 0; --left, word += step) {
    if (*word >> tag_shift != integer_tag) [[unlikely]] {
      totals.add(value_of(*word));
      continue;
    }
    const std::int64_t integer = integer_of(*word);
    ++count;
    sum += integer;
    least = std::min(least, integer);
    greatest = std::max(greatest, integer);
  }
  if (count > 0) totals.add_integers(count, sum, least, greatest);
}

std::size_t WindowBlock::heap_needed(const Stamp& stamp, std::string_view cells) {
  std::size_t bytes = fits_word(stamp) ? 0 : 1 + sizeof stamp.partition + sizeof stamp.position;
  for_each_cell(cells, [&](std::size_t /*column*/, const Value& cell) {
    if (is_span(cell.kind))
      bytes += cell.text.size() + (cell.text.size() < long_cell ? 1 : max_cell_overhead);
  });
  return bytes;
}

std::size_t WindowBlock::add(const Stamp& stamp, std::string_view cells) {
  std::size_t place = header_->end++;
  if (place == sorted_end()) {
    constexpr std::size_t near = 16;
    const bool is_near =
        place < first() + near || time(place - 1) <= stamp.time || time(place - near) <= stamp.time;
    if (is_near) {
      const std::size_t step = header_->row_words;
      for (std::uint64_t* row = words(place); place > first() && time(place - 1) > stamp.time;
           --place, row -= step) {
        for (std::size_t word = 0; word < step; ++word) row[word] = row[word - step];
      }
      ++header_->sorted_end;
    }
  }
  std::uint64_t* row = words(place);
  *row++ = static_cast<std::uint64_t>(stamp.time.nanos);
  if (fits_word(stamp)) {
    *row++ = std::uint64_t{stamp.partition} << tag_shift |
             (static_cast<std::uint64_t>(stamp.position.value) << 16U >> 16U);
  } else {
    std::array<char, sizeof stamp.partition + sizeof stamp.position> wide{};
    store(store(wide.data(), stamp.partition), stamp.position);
    std::array<char, wide.size() + max_cell_overhead> packed{};
    *row++ =
        put_in_heap({packed.data(),
                     write_cell(packed.data(), Value::of_text(ValueKind::text, {wide.data(), wide.size()}))});
  }
  for (const char* cursor = cells.data(); cursor != cells.data() + cells.size();) {
    const char* const begin = cursor;
    const Value cell = read_cell(cursor);
    *row++ = word_of(cell, {begin, cursor});
  }
  return place;
}

std::size_t WindowBlock::first_to_sort() const {
  EventTime least = EventTime::max();
  for (std::size_t row = sorted_end(); row < end(); ++row) least = std::min(least, time(row));
  return end_through(least);
}

void WindowBlock::sort() {
  const std::size_t step = header_->row_words;
  const std::vector<std::uint64_t> tail(words(sorted_end()), words(end()));
  std::vector<std::pair<EventTime, std::size_t>> order(end() - sorted_end());
  for (std::size_t row = 0; row < order.size(); ++row) order[row] = {time(sorted_end() + row), row};
  std::ranges::sort(order);
  // From the back, so that each row moves once.
  for (std::size_t left = order.size(); left > 0; --left) {
    const auto [at, row] = order[left - 1];
    const std::size_t place = end_through(at);
    std::memmove(words(place + left), words(place), (sorted_end() - place) * step * sizeof(std::uint64_t));
    std::copy_n(tail.data() + row * step, step, words(place + left - 1));
    header_->sorted_end = static_cast<std::uint32_t>(place);
  }
  header_->sorted_end = header_->end;
}

template <class Visit>
void WindowBlock::for_each_in_heap(const WindowBlock& from, Visit visit) const {
  if (from.header_->heap_begin == from.header_->capacity) return;
  for (std::size_t row = first(); row < end(); ++row) {
    for (std::uint64_t& word : std::span(words(row) + 1, header_->row_words - 1)) {
      if (word >> tag_shift != heap_tag) continue;
      const char* const begin = from.start() + static_cast<std::uint32_t>(word);
      const char* cursor = begin;
      read_cell(cursor);
      visit(word, std::string_view(begin, cursor));
    }
  }
}

std::size_t WindowBlock::used() const {
  std::size_t bytes = offset_of(size());
  for_each_in_heap(*this, [&](std::uint64_t /*word*/, std::string_view packed) { bytes += packed.size(); });
  return bytes;
}

void WindowBlock::move_to(std::size_t capacity) {
  const bool stays = capacity == header_->capacity && header_->heap_begin == capacity;
  WindowBlock old;
  if (!stays) {
    old = std::move(*this);
    allocate(capacity);
    std::memcpy(start(), old.start(), old.offset_of(0));
  }
  std::memmove(words(0), (stays ? *this : old).words(first()), offset_of(size()) - offset_of(0));
  header_->sorted_end -= header_->first;
  header_->end -= std::exchange(header_->first, 0);
  header_->capacity = header_->heap_begin = static_cast<std::uint32_t>(capacity);
  if (!stays)
    for_each_in_heap(old, [&](std::uint64_t& word, std::string_view packed) { word = put_in_heap(packed); });
}

void WindowBlock::make_room(std::size_t heap_bytes) {
  const std::size_t needed = used() + offset_of(1) - offset_of(0) + heap_bytes;
  if (needed > max_window_block) throw Failure("one key has more than 4 GiB of rows that may still be read");
  // Each move has to be paid for by the rows that then fit.
  const std::size_t plenty = size() < 4 ? needed : needed + needed / 4;
  // A move costs a small block more than its spare room does.
  constexpr std::size_t doubles_below = 8 * cache_line;
  const std::size_t grown = needed + (needed < doubles_below ? needed : needed / 2);
  move_to(plenty <= header_->capacity ? header_->capacity : block_size_for(grown));
}

bool WindowBlock::shrink() {
  constexpr std::size_t small_block = 3 * cache_line;
  if (header_->capacity <= small_block || 3 * offset_of(size()) >= header_->capacity) return false;
  const std::size_t bytes = used();
  if (3 * bytes >= header_->capacity) return false;
  move_to(block_size_for(bytes + bytes / 2));
  return true;
}

}  // namespace tidegate
