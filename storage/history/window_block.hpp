#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "base/cells.hpp"
#include "base/prefetch.hpp"
#include "messages/rows.hpp"
#include "storage/aggregate/totals.hpp"

namespace tidegate {

/// A key and its rows to aggregate, in one allocation. Rows have one width and lie in time order, so a window
/// is a range of them. A row is its time, its place in the log, and a word for each cell. A cell that no word
/// can hold is in a heap at the block's end. Adding may move all of it.
class WindowBlock {
 public:
  WindowBlock() = default;
  /// With room for two rows of this many cells, and for `heap_bytes`.
  WindowBlock(std::string_view key, std::size_t cells, std::size_t heap_bytes);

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

  EventTime time(std::size_t row) const { return {static_cast<std::int64_t>(words(row)[0])}; }
  Value cell(std::size_t row, std::size_t column) const { return value_of(words(row)[fixed_words + column]); }
  /// Its time, partition and position.
  Stamp stamp(std::size_t row) const;
  /// Appends all the cells of a row.
  void append_cells(std::size_t row, Bytes& out) const;

  /// The first of the sorted rows that is not before `time`. It looks near their start first.
  std::size_t first_from(EventTime time) const;
  /// The end of the sorted rows that are not after `time`. It looks near their end first.
  std::size_t end_through(EventTime time) const;
  /// Adds one cell of each of some rows, which must be fewer than 2^16.
  void add_to(Totals& totals, std::size_t column, std::size_t begin, std::size_t end) const;

  /// The most heap that a row can take.
  static std::size_t heap_needed(const Stamp& stamp, std::string_view cells);
  bool has_room(std::size_t heap_bytes) const {
    return offset_of(end() + 1) + heap_bytes <= header_->heap_begin;
  }
  /// Takes back the room of dropped rows, and grows if that is not plenty. It renumbers the rows.
  void make_room(std::size_t heap_bytes);
  /// There must be room. Returns the new row's number; those of the later rows have grown by one.
  std::size_t add(const Stamp& stamp, std::string_view cells);
  /// The number of the first row that `sort` would change.
  std::size_t first_to_sort() const;
  void sort();
  /// Drops the sorted rows before this one.
  void drop_before(std::size_t row) { header_->first = static_cast<std::uint32_t>(row); }
  /// Gives memory back if most of it is unused. Returns whether it has, and so renumbered the rows.
  bool shrink();

  /// Fetches the header and the key, without waiting for them. The block may be empty.
  void prefetch_start() const {
    prefetch_bytes(header_ ? static_cast<const void*>(start()) : this, 2 * cache_line);
  }
  /// Fetches the newest rows.
  void prefetch_for_add() const {
    const char* const next = start() + offset_of(end() + 1) - 1;
    prefetch_line(next);
    prefetch_line(next - std::min(cache_line, offset_of(end())));
  }
  /// Fetches all rows, or both ends of many.
  void prefetch_for_read() const {
    constexpr std::size_t each_end = 12 * cache_line;
    const std::size_t begin = offset_of(first()) / cache_line * cache_line;
    const std::size_t bytes = offset_of(end()) - begin + cache_line / 2;
    prefetch_bytes(start() + begin, std::min(bytes, each_end));
    if (bytes <= each_end) return;
    const std::size_t rest = std::min(bytes - each_end, each_end);
    prefetch_bytes(start() + begin + bytes - rest, rest);
  }

 private:
  struct Header {
    std::uint32_t capacity;
    std::uint32_t heap_begin;
    std::uint32_t first;
    std::uint32_t sorted_end;
    std::uint32_t end;
    std::uint32_t key_size;
    std::uint32_t row_words;
    std::uint32_t overflow;
  };
  struct Free {
    void operator()(Header* header) const { std::free(header); }
  };

  // A cell's word is a double, unless its top 16 bits are one of these, which no finite double has.
  static constexpr std::uint64_t integer_tag = 0xFFF9;  ///< The other 48 bits are a signed integer.
  static constexpr std::uint64_t kind_tag = 0xFFFA;     ///< They are a ValueKind that has no value.
  static constexpr std::uint64_t heap_tag = 0xFFFB;     ///< They are the offset of a packed cell.
  static constexpr unsigned tag_shift = 48;
  /// The time and the place. A place is 16 bits of partition and 48 of position, or is in the heap.
  static constexpr std::size_t fixed_words = 2;

  static std::int64_t integer_of(std::uint64_t word) { return static_cast<std::int64_t>(word << 16U) >> 16U; }
  static bool fits_word(const Stamp& stamp);
  static std::size_t rows_offset(std::size_t key_size) { return sizeof(Header) + (key_size + 7) / 8 * 8; }

  char* start() const { return reinterpret_cast<char*>(header_.get()); }
  std::size_t offset_of(std::size_t row) const {
    return rows_offset(header_->key_size) + row * header_->row_words * sizeof(std::uint64_t);
  }
  std::uint64_t* words(std::size_t row) const {
    return reinterpret_cast<std::uint64_t*>(start() + offset_of(row));
  }
  Value value_of(std::uint64_t word) const;
  std::uint64_t word_of(const Value& cell, std::string_view packed);
  std::uint64_t put_in_heap(std::string_view packed);
  /// Calls `visit(word, packed)` for each word of the live rows that points into the heap of `from`.
  template <class Visit>
  void for_each_in_heap(const WindowBlock& from, Visit visit) const;
  std::size_t used() const;
  void allocate(std::size_t capacity);
  void move_to(std::size_t capacity);

  std::unique_ptr<Header, Free> header_;
};

}  // namespace tidegate
