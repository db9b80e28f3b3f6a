#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <string_view>

#include "base/prefetch.hpp"
#include "base/time.hpp"

namespace tidegate {

/// A key and its rows in one allocation, so that a key with few rows is one fetch from memory. After the key
/// come marks in time order; the rows' bytes fill the block from its end. Adding may move all of it.
class RowBlock {
 public:
  struct Mark {
    EventTime time;
    std::uint32_t offset;
    std::uint32_t size;
  };
  /// What the block's owner has to remember of it.
  struct Notes {
    std::uint32_t unsorted : 31 = 0;  ///< How many marks at the end are not in their places yet.
    bool listed : 1 = false;
  };

  RowBlock() = default;
  /// With room for `rows` rows of `row_size` bytes.
  RowBlock(std::string_view key, std::size_t row_size, std::size_t rows);

  explicit operator bool() const { return header_ != nullptr; }
  std::string_view key() const { return {start() + sizeof(Header), header_->key_size}; }
  Notes& notes() const { return header_->notes; }
  std::size_t capacity() const { return header_->capacity; }
  std::span<const char> memory() const { return {start(), capacity()}; }

  std::span<Mark> marks() const {
    return {reinterpret_cast<Mark*>(start() + marks_offset(header_->key_size)), header_->count};
  }
  std::string_view bytes(const Mark& mark) const { return {start() + mark.offset, mark.size}; }

  /// How many rows are not after `time`.
  std::size_t count_up_to(EventTime time) const {
    const std::span<const Mark> all = marks();
    if (all.empty() || all.back().time <= time) return all.size();
    // Without branches, which would be guessed wrong every other time.
    std::size_t first = 0;
    for (std::size_t left = all.size(); left > 1; left -= left / 2) {
      first += all[first + left / 2 - 1].time.nanos <= time.nanos ? left / 2 : 0;
    }
    return first;
  }

  std::span<const Mark> between(EventTime first, EventTime last) const {
    const std::span<const Mark> through = marks().first(count_up_to(last));
    if (through.empty() || through.front().time >= first) return through;
    return through.subspan(std::min(through.size(), count_up_to(first - Duration{1})));
  }

  bool has_room(std::size_t row_size) const {
    return marks_end() + sizeof(Mark) + row_size <= header_->rows_begin;
  }
  /// Takes back the room of dropped rows, and grows if that is not plenty.
  void make_room(std::size_t row_size);
  /// Returns where to write the row. There must be room.
  char* insert(std::size_t place, EventTime time, std::size_t row_size) {
    Mark* const first = marks().data();
    for (std::size_t at = header_->count++; at > place; --at) first[at] = first[at - 1];
    header_->rows_begin -= static_cast<std::uint32_t>(row_size);
    first[place] = {time, header_->rows_begin, static_cast<std::uint32_t>(row_size)};
    return start() + header_->rows_begin;
  }
  void drop(std::size_t first, std::size_t count);
  /// Gives memory back if most of it is unused.
  void shrink();

  /// Fetches all of a small block, without waiting for any of it. The block may be empty.
  void prefetch_start() const { prefetch_lines<2>(header_ ? start() : reinterpret_cast<const char*>(this)); }
  /// Fetches the room for the next row of a larger one.
  void prefetch_for_add() const {
    prefetch_line(start() + marks_end() - sizeof(Mark));
    prefetch_line(start() + marks_end() + sizeof(Mark) - 1);
    prefetch_line(start() + header_->rows_begin - sizeof(Mark));
  }
  /// Fetches its newest rows.
  void prefetch_for_read() const {
    if (capacity() <= 2 * cache_line) return;
    if (capacity() <= 4 * cache_line) {
      prefetch_line(start() + 2 * cache_line);
      return prefetch_line(start() + capacity() - 1);
    }
    constexpr std::size_t lines = 4;
    prefetch_lines<lines>(start() + std::max(marks_end(), lines * cache_line) - (lines - 1) * cache_line - 1);
    prefetch_lines<lines>(
        start() + std::min<std::size_t>(header_->rows_begin, capacity() - (lines - 1) * cache_line - 1));
  }

 private:
  static constexpr std::size_t small_size = 3 * cache_line;

  struct Header {
    std::uint32_t capacity;
    std::uint32_t rows_begin;
    std::uint32_t count;
    std::uint32_t key_size;
    Notes notes;
  };
  struct Free {
    void operator()(Header* header) const { std::free(header); }
  };

  static std::size_t marks_offset(std::size_t key_size) {
    return (sizeof(Header) + key_size + alignof(Mark) - 1) / alignof(Mark) * alignof(Mark);
  }
  char* start() const { return reinterpret_cast<char*>(header_.get()); }
  std::size_t marks_end() const { return marks_offset(header_->key_size) + header_->count * sizeof(Mark); }
  std::size_t used() const;
  void allocate(std::size_t capacity);
  void move_to(std::size_t capacity);
  /// `from` is the start of the block that the marks point into.
  void lay_rows(const char* from);

  std::unique_ptr<Header, Free> header_;
};

}  // namespace tidegate
