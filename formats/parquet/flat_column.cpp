#include "formats/parquet/flat_column.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "base/fast_text.hpp"
#include "base/prefetch.hpp"

namespace tidegate::pages {
namespace {

using Length = std::uint32_t;

[[noreturn, gnu::cold]] void refuse_short_page() {
  throw std::invalid_argument("a page has fewer values than it claims");
}

[[gnu::always_inline]] inline std::string_view take_text(const char*& at, const char* end) {
  if (end - at < std::ptrdiff_t{sizeof(Length)}) refuse_short_page();
  const std::string_view text(at + sizeof(Length), load<Length>(at));
  if (text.size() > static_cast<std::size_t>(end - text.data())) refuse_short_page();
  at = text.data() + text.size();
  return text;
}

/// `text_of(index)` gives each text, and the bytes after it can be read up to `end`.
template <class TextOf>
[[gnu::always_inline]] inline void append_texts(std::size_t count, const char* end, char* items,
                                                FlatArray& out, TextOf text_of) {
  constexpr std::size_t usual = 16;
  std::span<char> room = out.text;
  std::size_t size = out.text_size;
  for (std::size_t index = 0; index < count; ++index) {
    const std::string_view text = text_of(index);
    if (size + text.size() + usual > room.size()) [[unlikely]]
      room = out.text = out.grow_text(size + text.size() + usual);
    prefetch_line(room.data() + size + 8 * cache_line);
    if (text.size() <= usual && end - text.data() >= std::ptrdiff_t{usual}) [[likely]] {
      std::memcpy(room.data() + size, text.data(), usual);
    } else {
      copy_text(room.data() + size, text);
    }
    size += text.size();
    items = store(items, static_cast<Length>(size));
  }
  if (size > INT32_MAX) throw std::invalid_argument("a batch has more text than its offsets can count");
  out.text_size = size;
}

template <class Item>
void look_up(std::span<const std::uint32_t> indexes, const char* dictionary, char* items) {
  for (const std::uint32_t index : indexes)
    items = store(items, load<Item>(dictionary + index * sizeof(Item)));
}

/// Moves the first `present` items to the rows whose level is 1. Any other row gets the item before it, which
/// makes an empty text, or else `first`.
template <class Item>
void spread(std::span<const std::uint32_t> levels, std::size_t present, char* items, Item first) {
  for (std::size_t row = levels.size(); row-- > 0; present -= levels[row])
    store(items + row * sizeof(Item),
          present == 0 ? first : load<Item>(items + (present - 1) * sizeof(Item)));
}

}  // namespace

void FlatColumn::set_dictionary(std::string_view values, std::size_t count) {
  if (count > values.size() / std::max(width_, sizeof(Length))) refuse_short_page();
  texts_.resize(width_ == 0 ? count : 0);
  const char* at = values.data();
  for (Span& span : texts_) {
    const std::size_t size = take_text(at, values.data() + values.size()).size();
    const auto end = static_cast<std::size_t>(at - values.data());
    span = Span::between(end - size, end);
  }
  dictionary_ = values;
  entries_ = count;
}

void FlatColumn::set_page(const Page& page) {
  page_ = page;
  levels_ = {page.levels.value_or(""), 1};
  // A page of nulls may lack even the width of its indexes.
  indexes_ = page.has_indexes && !page.values.empty()
                 ? RunReader(page.values.substr(1), load<std::uint8_t>(page.values.data()))
                 : RunReader();
}

void FlatColumn::read(std::size_t rows, FlatArray& out) {
  page_.rows -= rows;
  while (rows > 0) {
    const std::size_t count = std::min(rows, step);
    if (!page_.levels || levels_.skip_repeats(1, count)) {
      read_values(count, out);
    } else {
      read_with_nulls(count, out);
    }
    out.rows += count;
    rows -= count;
  }
}

void FlatColumn::read_with_nulls(std::size_t rows, FlatArray& out) {
  std::array<std::uint32_t, step> room;
  const std::span levels(room.data(), rows);
  levels_.read(levels);
  std::size_t present = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    if (levels[row] > 1) throw std::invalid_argument("a level is out of range");
    present += levels[row];
    char* const bits = out.validity + (out.rows + row) / 8;
    store(bits,
          static_cast<std::uint8_t>(load<std::uint8_t>(bits) ^ (1 - levels[row]) << (out.rows + row) % 8));
  }
  out.nulls += rows - present;
  const auto text_before = static_cast<Length>(out.text_size);
  if (present > 0) read_values(present, out);
  if (width_ == sizeof(Word)) return spread(levels, present, out.items + out.rows * sizeof(Word), Word{0});
  spread(levels, present, out.items + out.rows * sizeof(Length), text_before);
}

/// Writes them one after another, from the place of the next row on.
void FlatColumn::read_values(std::size_t count, FlatArray& out) {
  char* const items = out.items + out.rows * std::max(width_, sizeof(Length));
  if (page_.has_indexes) return read_indexed(count, items, out);
  const char* at = page_.values.data();
  const char* const end = at + page_.values.size();
  if (width_ == 0) {
    append_texts(count, end, items, out, [&](std::size_t /*index*/) {
      prefetch_line(at + 16 * cache_line);
      return take_text(at, end);
    });
  } else {
    if (count * width_ > page_.values.size()) refuse_short_page();
    std::memcpy(items, at, count * width_);
    at += count * width_;
  }
  page_.values = {at, end};
}

void FlatColumn::read_indexed(std::size_t count, char* items, FlatArray& out) {
  std::array<std::uint32_t, step> room;
  const std::span indexes(room.data(), count);
  indexes_.read(indexes);
  std::uint32_t greatest = 0;
  for (const std::uint32_t index : indexes) greatest = std::max(greatest, index);
  if (greatest >= entries_) throw std::invalid_argument("a dictionary lacks a value");
  const char* const values = dictionary_.data();
  if (width_ == sizeof(Word)) return look_up<Word>(indexes, values, items);
  if (width_ != 0) return look_up<std::uint32_t>(indexes, values, items);
  append_texts(count, values + dictionary_.size() + dictionary_padding, items, out,
               [&, texts = texts_.data()](std::size_t index) {
                 const Span text = texts[indexes[index]];
                 return std::string_view(values + text.offset, text.size);
               });
}

}  // namespace tidegate::pages
