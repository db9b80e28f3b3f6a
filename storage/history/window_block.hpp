#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>

#include "base/cells.hpp"
#include "base/prefetch.hpp"
#include "messages/rows.hpp"
#include "storage/aggregate/log_point.hpp"
#include "storage/aggregate/sliding_totals.hpp"
#include "storage/history/block_pool.hpp"

namespace tidegate {

/// How a block orders the rows of one time. All calls on a block must give the same.
enum class TieOrder : std::uint8_t { any, by_log };

/// A key and its rows to aggregate, in one allocation. Rows have one width and lie in time order, so a window
/// is a range of them. A row is its time, its place in the log, and a word for each cell. A cell that no word
/// can hold is in a heap at the block's end. Adding may move all of it.
class WindowBlock {
 public:
  WindowBlock() = default;
  /// With room for two rows of this many cells, and for `heap_bytes`.
  WindowBlock(std::string_view key, std::size_t cells, std::size_t heap_bytes, BlockPool& pool);
  /// Leaves it empty.
  void give_to(BlockPool& pool) {
    const std::size_t capacity = header_->capacity;
    pool.give(header_.release(), capacity);
  }

  explicit operator bool() const { return header_ != nullptr; }
  std::string_view key() const { return {start() + sizeof(Header), header_->key_size}; }
  /// For its owner: the number of what is kept elsewhere for this key, or 0.
  std::uint32_t& overflow() const { return header_->overflow; }

  // Rows are numbered. Numbers stay until `make_room` or `shrink` says that they have changed.
  std::size_t first() const { return header_->first; }
  /// The rows from here on were too far out of order to be put in their places at once.
  std::size_t sorted_end() const { return header_->sorted_end; }
  std::size_t end() const { return header_->end; }
  std::size_t size() const { return end() - first(); }

  [[gnu::always_inline]] EventTime time(std::size_t row) const {
    return {static_cast<std::int64_t>(words(row)[0])};
  }
  Value cell(std::size_t row, std::size_t column) const { return value_of(words(row)[fixed_words + column]); }
  /// Its time, revision, partition and position.
  Stamp stamp(std::size_t row) const;
  /// Appends all the cells of a row.
  void append_cells(std::size_t row, Bytes& out) const;

  /// The first of the sorted rows that is not before `from`. It looks near their start first.
  std::size_t first_from(EventTime from) const {
    return first() == sorted_end() || time(first()) >= from ? first() : search_forward(first(), from);
  }
  /// The same for the start of a window. It looks where the last one started first.
  [[gnu::always_inline]] std::size_t window_start(EventTime from) const {
    std::size_t row = std::min(std::max<std::size_t>(header_->last_start, first()), sorted_end());
    if (row < sorted_end() && time(row) < from) {
      row = search_forward(row, from);
    } else if (row > first() && time(row - 1) >= from) {
      row = search_backward(row - 1, from);
    }
    header_->last_start = static_cast<std::uint32_t>(row);
    return row;
  }
  /// The end of the sorted rows that are not after `last`. It looks near their end first.
  [[gnu::always_inline]] std::size_t end_through(EventTime last) const {
    const std::size_t end = sorted_end();
    return end == first() || time(end - 1) <= last ? end : search_backward(end - 1, {last.nanos + 1});
  }
  /// The same for a block whose ties are in the log's order.
  std::size_t end_through_point(LogPoint last) const;
  /// Adds one cell of each of some rows, which must be fewer than 2^16.
  [[gnu::always_inline]] void add_to(Totals& totals, std::size_t column, std::size_t begin,
                                     std::size_t end) const {
    if (begin == end) return;
    // This is a window's innermost loop. The words of integers are in the order of their values, and no other
    // word lies between them, so the bounds tell afterwards whether all were integers.
    const std::size_t step = header_->row_words;
    const std::uint64_t* word = words(begin) + fixed_words + column;
    if (*word >> tag_shift != integer_tag) return add_any_to(totals, column, begin, end);
    const std::uint64_t* const last = word + (end - begin - 1) * step;
    std::uint64_t sum = *word;
    std::uint64_t least = sum;
    std::uint64_t greatest = sum;
    while (word != last) {
      word += step;
      sum += *word;
      least = std::min(least, *word);
      greatest = std::max(greatest, *word);
    }
    if ((least ^ greatest) >> tag_shift != 0) return add_any_to(totals, column, begin, end);
    totals.add_integers(static_cast<std::int64_t>(end - begin),
                        static_cast<std::int64_t>(sum - (end - begin) * zero_word), integer_of(least),
                        integer_of(greatest));
  }

  /// For its owner. A block has none until it has grown. They are unset when their rows change.
  std::span<SlidingTotals> slides() const {
    return {reinterpret_cast<SlidingTotals*>(start() + slides_offset(header_->key_size)), header_->slides};
  }
  /// Moves one to the sorted rows from `from` through `last`, and gives a copy. Returns false if that is not
  /// quick.
  [[gnu::always_inline]] bool slide(SlidingTotals& kept, std::size_t column, EventTime from, EventTime last,
                                    SlidingTotals& copy) const {
    if (!kept.is_set()) return false;
    SlidingTotals totals = kept;
    const std::size_t step = header_->row_words;
    const std::uint64_t* const times = words(0);
    const std::uint64_t* const cells = times + fixed_words + column;
    const auto time_of = [&](std::size_t row) { return static_cast<std::int64_t>(times[row * step]); };
    const std::uint32_t low = header_->first;
    const std::uint32_t high = header_->sorted_end;
    std::uint32_t& begin = totals.begin;
    std::uint32_t& end = totals.end;
    std::uint32_t steps = 0;
    for (; end < high && time_of(end) <= last.nanos; ++end) {
      if (++steps == most_steps || !change<1>(totals, cells[end * step])) return false;
    }
    for (; begin > low && time_of(begin - 1) >= from.nanos; --begin) {
      if (++steps == most_steps || !change<1>(totals, cells[(begin - 1) * step])) return false;
    }
    for (; begin < end && time_of(begin) < from.nanos; ++begin) {
      if (++steps == most_steps || !change<-1>(totals, cells[begin * step])) return false;
    }
    for (; end > 0 && time_of(end - 1) > last.nanos; --end) {
      if (++steps == most_steps || end == begin || !change<-1>(totals, cells[(end - 1) * step])) return false;
    }
    kept = totals;
    copy = totals;
    return begin >= low;
  }
  /// The same for a block without slides. It adds the rows up from the newest, so it needs no search for the
  /// oldest.
  [[gnu::always_inline]] bool add_up(std::size_t column, EventTime from, EventTime last,
                                     SlidingTotals& result) const {
    SlidingTotals totals = SlidingTotals::empty_at(end_through(last));
    const std::size_t step = header_->row_words;
    const std::uint32_t low = header_->first;
    if (totals.end - low > most_steps && time(totals.end - most_steps) >= from) return false;
    const std::uint64_t* row = words(totals.end);
    for (; totals.begin > low && static_cast<std::int64_t>(*(row -= step)) >= from.nanos; --totals.begin) {
      if (!change<1>(totals, row[fixed_words + column])) return false;
    }
    header_->last_start = totals.begin;
    result = totals;
    return true;
  }

  /// Makes the words of a row that has no revision and needs no heap. Returns false for any other.
  [[gnu::always_inline]] static bool make_words(const Stamp& stamp, std::string_view cells,
                                                std::uint64_t* row) {
    *row++ = static_cast<std::uint64_t>(stamp.time.nanos);
    *row++ = place_word(stamp);
    for (const char* cursor = cells.data(); cursor != cells.data() + cells.size();) {
      const Value cell = read_cell(cursor);
      if (is_span(cell.kind)) return false;
      *row++ = word_of(cell);
    }
    return fits_word(stamp);
  }
  /// The most heap that a row can take.
  static std::size_t heap_needed(const Stamp& stamp, std::string_view cells);
  bool has_room(std::size_t heap_bytes) const {
    return offset_of(end() + 1) + heap_bytes <= header_->heap_begin;
  }
  /// Takes back the room of dropped rows, and grows if that is not plenty. It renumbers the rows. With
  /// enough of them, it gets this many slides.
  void make_room(std::size_t heap_bytes, std::size_t slides, BlockPool& pool);
  /// There must be room. Returns the new row's number; those of the later rows have grown by one.
  std::size_t add(const Stamp& stamp, std::string_view cells, TieOrder ties);
  /// The same for a row that `make_words` has made, with ties in any order.
  [[gnu::always_inline]] std::size_t add(const std::uint64_t* row) {
    const std::size_t place = open_row({static_cast<std::int64_t>(row[0])});
    std::uint64_t* const to = words(place);
    std::memcpy(to, row, fixed_words * sizeof *row);
    for (std::size_t word = fixed_words; word < header_->row_words; ++word) {
      to[word] = row[word];
      // Otherwise GCC makes a call of memcpy of this short loop.
      asm volatile("");
    }
    return place;
  }
  /// The number of the first row that `sort` would change.
  std::size_t first_to_sort(TieOrder ties) const;
  void sort(TieOrder ties);
  /// Drops the sorted rows before this one.
  void drop_before(std::size_t row) { header_->first = static_cast<std::uint32_t>(row); }
  /// Gives memory back if most of it is unused. Returns whether it has, and so renumbered the rows.
  bool shrink(BlockPool& pool);

  /// Fetches the header and the key, without waiting for them. The block may be empty.
  void prefetch_start() const { prefetch_lines<2>(header_ ? start() : reinterpret_cast<const char*>(this)); }
  /// Fetches the newest rows.
  void prefetch_for_add() const {
    const char* const next = start() + offset_of(end() + 1) - 1;
    prefetch_line(next);
    prefetch_line(next - std::min(cache_line, offset_of(end())));
  }
  /// Fetches the rows of the last window, or both ends of a long one.
  [[gnu::always_inline]] void prefetch_for_read() const {
    const std::size_t end_offset = offset_of(end());
    if (header_->slides > 0 && slides().front().is_set()) {
      prefetch_lines<2>(start() + offset_of(slides().front().end) - cache_line / 2);
      for (const SlidingTotals& one : slides())
        prefetch_lines<2>(start() + offset_of(one.begin) - cache_line / 2);
      return;
    }
    if (end_offset <= cache_line + cache_line / 2) return;
    const std::size_t begin =
        offset_of(std::min(std::max<std::size_t>(header_->last_start, first() + 1) - 1, end()));
    const char* const last = start() + end_offset - 1;
    const std::size_t bytes = end_offset - begin;
    prefetch_line(last);
    prefetch_lines<2>(start() + begin);
    if (bytes <= 2 * cache_line) return;
    prefetch_lines<3>(start() + begin + 2 * cache_line);
    if (bytes <= 5 * cache_line) return;
    prefetch_lines<5>(last - 5 * cache_line);
    if (bytes <= 10 * cache_line) return;
    prefetch_lines<5>(start() + begin + 5 * cache_line);
    if (bytes <= 24 * cache_line)
      prefetch_bytes(start() + begin + 10 * cache_line, std::max(bytes, 15 * cache_line) - 15 * cache_line);
  }

  /// The time and the place. A place is 16 bits of partition and 48 of position, or is in the heap
  /// with the revision.
  static constexpr std::size_t fixed_words = 2;

 private:
  struct Header {
    std::uint32_t capacity;
    std::uint32_t heap_begin;
    std::uint32_t first;
    std::uint32_t sorted_end;
    std::uint32_t end;
    std::uint32_t key_size;
    std::uint16_t row_words;
    std::uint16_t slides;
    std::uint32_t overflow;
    std::uint32_t last_start;  ///< Only a hint.
  };
  struct Free {
    void operator()(Header* header) const { std::free(header); }
  };

  /// A search and the index are quicker than this many steps from row to row.
  static constexpr std::uint32_t most_steps = 48;

  // A cell's word is a double, unless its top 16 bits are one of these, which no finite double has.
  static constexpr std::uint64_t integer_tag = 0xFFF9;  ///< The word less `zero_word` is a signed integer.
  static constexpr std::uint64_t kind_tag = 0xFFFA;     ///< They are a ValueKind that has no value.
  static constexpr std::uint64_t heap_tag = 0xFFFB;     ///< They are the offset of a packed cell.
  static constexpr unsigned tag_shift = 48;
  static constexpr std::uint64_t zero_word = (integer_tag << tag_shift) + Totals::integer_limit;

  static std::int64_t integer_of(std::uint64_t word) { return static_cast<std::int64_t>(word - zero_word); }
  static bool fits_word(const Stamp& stamp) {
    return stamp.partition < integer_tag && stamp.position >= Position{} &&
           stamp.position.value < Totals::integer_limit;
  }
  static std::uint64_t place_word(const Stamp& stamp) {
    return std::uint64_t{stamp.partition} << tag_shift |
           static_cast<std::uint64_t>(stamp.position.value - Position::none);
  }
  /// For a cell that is no span.
  static std::uint64_t word_of(const Value& cell) {
    if (cell.kind == ValueKind::integer) return zero_word + cell.bits;
    return cell.kind == ValueKind::real ? cell.bits
                                        : kind_tag << tag_shift | static_cast<std::uint64_t>(cell.kind);
  }
  template <int Sign>
  [[gnu::always_inline]] static bool change(SlidingTotals& totals, std::uint64_t word) {
    const std::uint64_t tag = word >> tag_shift;
    if (tag == integer_tag) return totals.change<Sign>(integer_of(word));
    return tag < integer_tag ? totals.change<Sign>(std::bit_cast<double>(word)) : word == word_of({});
  }
  static std::size_t slides_offset(std::size_t key_size) { return (sizeof(Header) + key_size + 7) / 8 * 8; }

  /// Makes a gap for a row of this time, and returns its number.
  [[gnu::always_inline]] std::size_t open_row(EventTime at) {
    const std::size_t place = header_->end++;
    if (place != sorted_end()) return place;
    if (place != first() && time(place - 1) > at) return open_earlier_row(at);
    ++header_->sorted_end;
    return place;
  }
  std::size_t open_earlier_row(EventTime at);
  /// The same with ties in the log's order. A row that is out of order waits for `sort`.
  std::size_t open_row_at(LogPoint at);
  /// `key_of(row)` orders rows, and `end_of(key)` gives the end of the sorted ones that are not after it.
  template <class KeyOf, class EndOf>
  void sort_by(KeyOf key_of, EndOf end_of);
  // These give the first sorted row that is not before `from`.
  /// The row `low` is before it.
  std::size_t search_forward(std::size_t low, EventTime from) const;
  /// The row `high` is not.
  std::size_t search_backward(std::size_t high, EventTime from) const;
  void add_any_to(Totals& totals, std::size_t column, std::size_t begin, std::size_t end) const;

  char* start() const { return reinterpret_cast<char*>(header_.get()); }
  [[gnu::always_inline]] std::size_t offset_of(std::size_t row) const {
    return slides_offset(header_->key_size) + header_->slides * sizeof(SlidingTotals) +
           row * header_->row_words * sizeof(std::uint64_t);
  }
  [[gnu::always_inline]] std::uint64_t* words(std::size_t row) const {
    return reinterpret_cast<std::uint64_t*>(start() + offset_of(row));
  }
  Value value_of(std::uint64_t word) const;
  std::uint64_t put_in_heap(std::string_view packed);
  /// Calls `visit(word, packed)` for each word of the live rows that points into the heap of `from`.
  template <class Visit>
  void for_each_in_heap(const WindowBlock& from, Visit visit) const;
  std::size_t used() const;
  void move_to(std::size_t capacity, std::size_t slides, BlockPool& pool);
  void unset_slides_after(std::size_t row) const;

  std::unique_ptr<Header, Free> header_;
};

}  // namespace tidegate
