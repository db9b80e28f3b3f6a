#include "storage/history/window_block.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <vector>

namespace tidegate {
namespace {

constexpr std::size_t max_window_block = std::numeric_limits<std::uint32_t>::max() / 32 * 32;

/// A place in the heap is the partition, the position and the revision.
constexpr std::size_t wide_place_size = sizeof(std::uint32_t) + sizeof(Position) + sizeof(Number);

/// The allocator would round it up anyway.
std::size_t block_size_for(std::size_t size) {
  return std::min(max_window_block, (size + BlockPool::step - 1) / BlockPool::step * BlockPool::step);
}

}  // namespace

WindowBlock::WindowBlock(std::string_view key, std::size_t cells, std::size_t heap_bytes, BlockPool& pool) {
  const std::size_t row_words = fixed_words + cells;
  ensure(row_words <= std::numeric_limits<std::uint16_t>::max(), "a row has too many cells");
  const std::size_t capacity =
      block_size_for(slides_offset(key.size()) + 2 * row_words * sizeof(std::uint64_t) + heap_bytes);
  header_.reset(static_cast<Header*>(pool.take(capacity)));
  const auto size = static_cast<std::uint32_t>(capacity);
  *header_ = {
      size, size, 0, 0, 0, static_cast<std::uint32_t>(key.size()), static_cast<std::uint16_t>(row_words)};
  copy_text(start() + sizeof(Header), key);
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

Stamp WindowBlock::stamp(std::size_t row) const {
  Stamp stamp{time(row), time(row)};
  const std::uint64_t place = words(row)[1];
  if (place >> tag_shift != heap_tag) {
    stamp.partition = static_cast<std::uint32_t>(place >> tag_shift);
    stamp.position = {static_cast<std::int64_t>(place << 16U >> 16U) + Position::none};
    return stamp;
  }
  const char* const wide = value_of(place).text.data();
  stamp.partition = load<std::uint32_t>(wide);
  stamp.position = load<Position>(wide + sizeof stamp.partition);
  stamp.revision = load<Number>(wide + sizeof stamp.partition + sizeof stamp.position);
  return stamp;
}

void WindowBlock::append_cells(std::size_t row, Bytes& out) const {
  for (std::size_t column = 0; column + fixed_words < header_->row_words; ++column)
    append_cell(out, cell(row, column));
}

std::size_t WindowBlock::search_forward(std::size_t low, EventTime from) const {
  const std::uint64_t* const times = words(0);
  const std::size_t step = header_->row_words;
  const std::size_t end = sorted_end();
  const auto is_before = [&](std::size_t row) {
    return static_cast<std::int64_t>(times[row * step]) < from.nanos;
  };
  std::size_t count = 1;
  for (; low + count < end && is_before(low + count); count *= 4) low += count;
  // Without branches, which would be guessed wrong every other time.
  for (count = std::min(count, end - low); count > 1; count -= count / 2)
    low += is_before(low + count / 2) ? count / 2 : 0;
  return low + 1;
}

std::size_t WindowBlock::search_backward(std::size_t high, EventTime from) const {
  const std::uint64_t* const times = words(0);
  const std::size_t step = header_->row_words;
  const std::size_t begin = first();
  const auto is_before = [&](std::size_t row) {
    return static_cast<std::int64_t>(times[row * step]) < from.nanos;
  };
  std::size_t count = 1;
  for (; high >= begin + count && !is_before(high - count); count *= 4) high -= count;
  for (count = std::min(count, high - begin + 1); count > 1; count -= count / 2)
    high -= is_before(high - count / 2) ? 0 : count / 2;
  return high;
}

std::size_t WindowBlock::end_through_point(LogPoint last) const {
  std::size_t high = end_through(last.time);
  if (high == first() || LogPoint::of(stamp(high - 1)) <= last) return high;
  for (std::size_t low = search_backward(high - 1, last.time); low < high;) {
    const std::size_t middle = low + (high - low) / 2;
    if (LogPoint::of(stamp(middle)) <= last) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return high;
}

void WindowBlock::add_any_to(Totals& totals, std::size_t column, std::size_t begin, std::size_t end) const {
  for (std::size_t row = begin; row < end; ++row) totals.add(cell(row, column));
}

std::size_t WindowBlock::heap_needed(const Stamp& stamp, std::string_view cells) {
  std::size_t bytes =
      fits_word(stamp) && stamp.revision == Number{} ? 0 : max_cell_overhead + wide_place_size;
  for_each_cell(cells, [&](std::size_t /*column*/, const Value& cell) {
    if (is_span(cell.kind))
      bytes += cell.text.size() + (cell.text.size() < long_cell ? 1 : max_cell_overhead);
  });
  return bytes;
}

std::size_t WindowBlock::open_earlier_row(EventTime at) {
  std::size_t place = sorted_end();
  constexpr std::size_t near = 16;
  if (place >= first() + near && time(place - near) > at) return place;
  const std::size_t end = header_->sorted_end++;
  while (place > first() && time(place - 1) > at) --place;
  std::memmove(words(place + 1), words(place), offset_of(end) - offset_of(place));
  unset_slides_after(place);
  return place;
}

std::size_t WindowBlock::open_row_at(LogPoint at) {
  const std::size_t place = header_->end++;
  if (place == sorted_end() && (place == first() || LogPoint::of(stamp(place - 1)) <= at))
    ++header_->sorted_end;
  return place;
}

std::size_t WindowBlock::add(const Stamp& stamp, std::string_view cells, TieOrder ties) {
  const std::size_t place = ties == TieOrder::any ? open_row(stamp.time) : open_row_at(LogPoint::of(stamp));
  std::uint64_t* row = words(place);
  *row++ = static_cast<std::uint64_t>(stamp.time.nanos);
  if (fits_word(stamp) && stamp.revision == Number{}) {
    *row++ = place_word(stamp);
  } else {
    std::array<char, wide_place_size> wide{};
    store(store(store(wide.data(), stamp.partition), stamp.position), stamp.revision);
    std::array<char, wide.size() + max_cell_overhead> packed{};
    *row++ =
        put_in_heap({packed.data(),
                     write_cell(packed.data(), Value::of_text(ValueKind::text, {wide.data(), wide.size()}))});
  }
  for (const char* cursor = cells.data(); cursor != cells.data() + cells.size();) {
    const char* const begin = cursor;
    const Value cell = read_cell(cursor);
    *row++ = is_span(cell.kind) ? put_in_heap({begin, cursor}) : word_of(cell);
  }
  return place;
}

std::size_t WindowBlock::first_to_sort(TieOrder ties) const {
  if (ties == TieOrder::by_log) {
    LogPoint least{EventTime::max()};
    for (std::size_t row = sorted_end(); row < end(); ++row)
      least = std::min(least, LogPoint::of(stamp(row)));
    return end_through_point(least);
  }
  EventTime least = EventTime::max();
  for (std::size_t row = sorted_end(); row < end(); ++row) least = std::min(least, time(row));
  return end_through(least);
}

template <class KeyOf, class EndOf>
void WindowBlock::sort_by(KeyOf key_of, EndOf end_of) {
  const std::size_t step = header_->row_words;
  const std::vector<std::uint64_t> tail(words(sorted_end()), words(end()));
  std::vector<std::pair<decltype(key_of(0)), std::size_t>> order(end() - sorted_end());
  for (std::size_t row = 0; row < order.size(); ++row) order[row] = {key_of(sorted_end() + row), row};
  std::ranges::sort(order);
  // From the back, so that each row moves once.
  for (std::size_t left = order.size(); left > 0; --left) {
    const auto [at, row] = order[left - 1];
    const std::size_t place = end_of(at);
    std::memmove(words(place + left), words(place), (sorted_end() - place) * step * sizeof(std::uint64_t));
    std::copy_n(tail.data() + row * step, step, words(place + left - 1));
    header_->sorted_end = static_cast<std::uint32_t>(place);
  }
  unset_slides_after(sorted_end());
  header_->sorted_end = header_->end;
}

void WindowBlock::sort(TieOrder ties) {
  if (ties == TieOrder::any)
    return sort_by([&](std::size_t row) { return time(row); }, [&](EventTime at) { return end_through(at); });
  sort_by([&](std::size_t row) { return LogPoint::of(stamp(row)); },
          [&](LogPoint at) { return end_through_point(at); });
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

void WindowBlock::unset_slides_after(std::size_t row) const {
  for (SlidingTotals& one : slides()) {
    if (one.end > row) one.unset();
  }
}

void WindowBlock::move_to(std::size_t capacity, std::size_t slides, BlockPool& pool) {
  const bool stays =
      capacity == header_->capacity && header_->heap_begin == capacity && slides == header_->slides;
  WindowBlock old;
  if (!stays) {
    old = std::move(*this);
    header_.reset(static_cast<Header*>(pool.take(capacity)));
    const bool keeps_slides = slides == old.header_->slides;
    std::memcpy(start(), old.start(), keeps_slides ? old.offset_of(0) : slides_offset(old.key().size()));
    header_->slides = static_cast<std::uint16_t>(slides);
    if (!keeps_slides) std::ranges::uninitialized_fill(this->slides(), SlidingTotals{});
  }
  std::memmove(words(0), (stays ? *this : old).words(first()), offset_of(size()) - offset_of(0));
  for (SlidingTotals& one : this->slides()) {
    if (!one.is_set() || one.begin < first()) {
      one = {};
      continue;
    }
    one.begin -= header_->first;
    one.end -= header_->first;
  }
  header_->sorted_end -= header_->first;
  header_->last_start -= std::min(header_->last_start, header_->first);
  header_->end -= std::exchange(header_->first, 0);
  header_->capacity = header_->heap_begin = static_cast<std::uint32_t>(capacity);
  if (stays) return;
  for_each_in_heap(old, [&](std::uint64_t& word, std::string_view packed) { word = put_in_heap(packed); });
  old.give_to(pool);
}

void WindowBlock::make_room(std::size_t heap_bytes, std::size_t slides, BlockPool& pool) {
  // Fewer rows are added up as quickly, and slides must not take more than the rows do.
  constexpr std::size_t few_rows = 10;
  const bool has_enough = size() >= few_rows &&
                          slides * sizeof(SlidingTotals) <= offset_of(size()) - offset_of(0) &&
                          slides <= std::numeric_limits<std::uint16_t>::max();
  if (!has_enough) slides = header_->slides;
  const std::size_t needed =
      used() + (slides - header_->slides) * sizeof(SlidingTotals) + offset_of(1) - offset_of(0) + heap_bytes;
  if (needed > max_window_block) throw Failure("one key has more than 4 GiB of rows that may still be read");
  // Each move has to be paid for by the rows that then fit.
  const std::size_t plenty = size() < 4 ? needed : needed + needed / 4;
  // A move costs a small block more than its spare room does.
  constexpr std::size_t doubles_below = 8 * cache_line;
  const std::size_t grown = needed + (needed < doubles_below ? needed : needed / 2);
  move_to(plenty <= header_->capacity ? header_->capacity : block_size_for(grown), slides, pool);
}

bool WindowBlock::shrink(BlockPool& pool) {
  constexpr std::size_t small_block = 3 * cache_line;
  if (header_->capacity <= small_block || 3 * offset_of(size()) >= header_->capacity) return false;
  const std::size_t bytes = used();
  if (3 * bytes >= header_->capacity) return false;
  move_to(block_size_for(bytes + bytes / 2), header_->slides, pool);
  return true;
}

}  // namespace tidegate
